// What is wired to the emulated Pico's pins, from the parts' datasheets. Times are in ns.

export class Encoder {
  count = 0;
  index = null;

  constructor(chip, a, b, z) {
    Object.assign(this, { chip, a, b, z });
    this.show();
  }

  show() {
    const { chip } = this, place = ((this.count % 4) + 4) % 4;
    chip.catchUp(this.a);
    if (this.z !== null) chip.set(this.z, this.count === this.index);
    chip.set(this.a, place === 1 || place === 2);
    chip.set(this.b, place >= 2);
  }

  // Spreads the edges that lead to `count` evenly over the coming span.
  aim(count, span) {
    this.goal = count;
    this.interval = span / Math.abs(count - this.count);
    this.due = this.chip.now + this.interval / 2;
  }

  edge() {
    this.count += Math.sign(this.goal - this.count);
    this.due = this.count === this.goal ? Infinity : this.due + this.interval;
    this.show();
  }
}

export class Hx711 {
  pulses = 25;
  failed = false; // for good, so that a test sees it

  constructor(chip, clock, data) {
    Object.assign(this, { chip, data, watched: [clock] });
    chip.set(data, true);
  }

  load(code) {
    if (this.failed || this.pulses % 25) return;
    this.code = code;
    this.pulses = 0;
    this.chip.set(this.data, false);
  }

  changed(pin, high) {
    const { chip } = this, held = chip.now - this.since;
    this.since = chip.now;
    // A long pulse powers it down, and a 26th chooses another channel.
    this.failed ||= held < 200 || (high ? ++this.pulses > 25 : held > 50e3);
    chip.set(this.data, this.failed || this.pulses > 24 || !!((this.code >> (24 - this.pulses)) & 1));
  }
}

export class As5047 {
  newest = 0;
  answer = 0;
  sent = null; // bits, while it is selected

  constructor(chip, select, clock, data) {
    Object.assign(this, { chip, select, data, watched: [select, clock] });
  }

  load(frame) {
    this.newest = frame;
  }

  changed(pin, high) {
    const { chip } = this, early = chip.now - this.since < 350;
    if (pin === this.select) {
      if (high && this.sent === 16) this.answer = this.newest;
      this.sent = high || early ? null : 0;
      this.since = chip.now;
    } else if (high && this.sent !== null) {
      chip.set(this.data, early || !!((this.answer >> (15 - this.sent++)) & 1));
    }
  }
}

export class As5600 {
  registers = new Uint8Array(256);
  pointer = 0;

  constructor(chip, sda, scl) {
    Object.assign(this, { pins: [sda, scl], watched: [] });
  }

  // The status register, and then the raw angle's two.
  load(three) {
    this.registers.set([three >> 16, three >> 8, three], 0x0b);
  }

  // Each part of a transfer takes as long as it would on the bus.
  attach(mcu, wired) {
    const bus = mcu.i2c[0], I2C = 3;
    const after = (bits, then) => {
      const bit = ((bus.sclHighPeriod + bus.sclLowPeriod) * 1e9) / mcu.clkSys;
      mcu.clock.createAlarm(then).schedule(bits * bit);
    };
    const connected = () => wired() && this.pins.every((pin) => mcu.gpio[pin].functionSelect === I2C);
    bus.onStart = () => after(1, () => bus.completeStart());
    bus.onConnect = (address) => after(9, () => bus.completeConnect(address === 0x36 && connected()));
    bus.onWriteByte = (byte) => after(9, () => ((this.pointer = byte), bus.completeWrite(true)));
    bus.onReadByte = () => {
      if (this.pointer !== 0x0d) this.held = this.registers.slice(); // an angle's bytes agree
      const byte = this.held[this.pointer++];
      after(9, () => bus.completeRead(byte));
    };
    bus.onStop = () => after(1, () => bus.completeStop());
  }
}
