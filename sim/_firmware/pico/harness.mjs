// Runs Picos in rp2040js. Each line of input is a chip's number and a list of calls, in JSON, and
// is answered with the last call's result. Times are in ns.

import fs from 'node:fs';
import { createRequire } from 'node:module';
import { As5047, As5600, Encoder, Hx711 } from './parts.mjs';

const { RP2040, GPIOPinState } = createRequire(process.argv[2] + '/')('rp2040js');

const CYCLE = 8; // at 125 MHz
const VECTORS = 0x10000100; // past the boot's second stage: rp2040js has no boot ROM
const SETTLED = 56; // PIO cycles after which our program only goes round and round
const FUNCTION_PWM = 4, PWM_EN = 0xa0, PWM_INTR = 0xa4, PWM_INTE = 0xa8;

// Calls `hook` before each access to a peripheral's registers, or after it.
function before(part, access, hook) {
  const own = part[access].bind(part);
  part[access] = (offset, value) => (hook(offset), own(offset, value));
}
function after(part, access, hook) {
  const own = part[access].bind(part);
  part[access] = (offset, value) => (own(offset, value), hook(offset, value));
}

class Chip {
  levels = Array(30).fill(null); // null floats
  volts = [0, 0, 0];
  encoders = [];
  parts = {};
  inbox = [];
  outbox = [];
  held = []; // when each analog input was last held
  epoch = 0; // when it last started
  goal = 0;
  awake = 0;
  cycle = CYCLE;

  constructor(path) {
    this.image = Buffer.alloc(1 << 17, 0xff);
    fs.readFileSync(path).copy(this.image);
    this.image.write('emulated?y', this.image.indexOf('emulated?n'));
    this.reset();
  }

  get now() {
    return this.epoch + this.mcu.clock.nanos;
  }

  reset(watchdog = null) {
    this.epoch = this.mcu ? this.now : 0;
    const mcu = (this.mcu = new RP2040()), { core } = mcu, nothing = () => {};
    mcu.flash = this.image;
    mcu.flashView = new DataView(this.image.buffer);
    mcu.logger = { debug: nothing, info: nothing, warn: nothing, error: (part, text) => this.crash(text) };
    mcu.onBreak = () => this.crash('a breakpoint');
    core.VTOR = VECTORS;
    core.SP = mcu.readUint32(VECTORS);
    core.PC = mcu.readUint32(VECTORS + 4) & ~1;
    const dog = mcu.peripherals[0x40058];
    if (watchdog) Object.assign(dog, { reason: watchdog.reason, scratchData: watchdog.scratchData });
    dog.onWatchdogTrigger = () => {
      dog.alarm.enable = false; // or rp2040js would trigger it again at once, for ever
      this.bitten = dog;
    };
    this.bitten = this.hanging = null;
    this.inbox = [];
    this.levels.forEach((level, pin) => mcu.gpio[pin].setInputValue(!!level));
    this.attachUart();
    this.attachPio();
    this.attachPwm();
    for (const name in this.parts) this.attachPart(name);
  }

  crash(what) {
    throw Error(`${what} at ${this.mcu.core.PC.toString(16)}`);
  }

  // Bytes pass as fast as they are taken, as over USB.
  attachUart() {
    const uart = this.mcu.uart[0];
    this.feed = () => {
      while (this.inbox.length && uart.enabled && !uart.rxFIFO.full) uart.feedByte(this.inbox.shift());
    };
    before(uart, 'readUint32', this.feed);
    uart.onByte = (byte) => this.outbox.push(byte) === 1 && (this.firstSent = this.now);
  }

  // rp2040js runs PIO by the wall clock. Here a machine makes up its time whenever its pins are
  // about to change or its registers are touched.
  attachPio() {
    this.machines = this.mcu.pio.flatMap((pio) => pio.machines);
    for (const machine of this.machines) machine.time = 0;
    for (const pio of this.mcu.pio) {
      const all = () => pio.machines.forEach((machine) => this.runMachine(machine));
      pio.run = () => {};
      before(pio, 'readUint32', all);
      before(pio, 'writeUint32', all);
    }
  }

  runMachine(machine) {
    const cycle = CYCLE * machine.clockDivInt;
    const cycles = Math.floor((this.mcu.clock.nanos - machine.time) / cycle);
    machine.time += cycles * cycle;
    if (machine.enabled) for (let k = Math.min(cycles, SETTLED); k > 0; --k) machine.step();
  }

  catchUp(pin) {
    for (const machine of this.machines) if (machine.inBase === pin) this.runMachine(machine);
  }

  // rp2040js wraps twice in a phase-correct period, and drives no pin in that mode. So the duty
  // is taken from the registers, and the wrap is timed here, by the datasheet.
  attachPwm() {
    const { pwm, clock, adc } = this.mcu;
    const wraps = (slice, time) => Math.floor((time - slice.start) / this.periodOf(slice) + 1e-9);
    const raise = () => {
      const slice = pwm.channels[Math.log2(pwm.intEnable)];
      if (!(slice?.csr & 1)) return alarm.cancel();
      const count = wraps(slice, clock.nanos);
      if (count > wraps(slice, slice.cleared ?? slice.start)) pwm.channelInterrupt(slice.index);
      alarm.schedule(slice.start + (count + 1) * this.periodOf(slice) - clock.nanos);
    };
    const alarm = clock.createAlarm(raise);
    for (const slice of pwm.channels) slice.alarmA.enable = slice.alarmB.enable = slice.alarmBottom.enable = false;
    after(pwm, 'writeUint32', (offset, value) => {
      for (const slice of pwm.channels) {
        if (offset <= PWM_EN && slice.csr & 1) slice.start ??= clock.nanos;
        if (offset === PWM_INTR && (value >> slice.index) & 1) slice.cleared = clock.nanos;
      }
      if (offset === PWM_INTE) raise();
    });
    const convert = adc.onADCRead;
    adc.onADCRead = (channel) => {
      this.held[channel] = clock.nanos;
      adc.channelValues[channel] = Math.max(0, Math.min(4095, Math.floor((this.volts[channel] / 3.3) * 4096)));
      convert(channel);
    };
  }

  periodOf(slice) {
    return (slice.top + 1) * (slice.csr & 2 ? 2 : 1) * (slice.div / 16) * CYCLE;
  }

  sliceOf(pin) {
    return this.mcu.pwm.channels[(pin >> 1) & 7];
  }

  duty(pin) {
    const gpio = this.mcu.gpio[pin], slice = this.sliceOf(pin);
    if (gpio.functionSelect !== FUNCTION_PWM) return +(gpio.value === GPIOPinState.High);
    return (slice.csr & 1) * Math.min(1, ((slice.cc >>> (16 * (pin & 1))) & 0xffff) / (slice.top + 1));
  }

  // A pin's PWM period, and how long after the middle of its pulse an input was last held.
  timing(pin, channel) {
    const slice = this.sliceOf(pin), period = this.periodOf(slice);
    const middle = slice.start + (slice.csr & 2 ? 0 : (this.duty(pin) * period) / 2);
    return [period, ((this.held[channel] - middle + period / 2) % period) - period / 2];
  }

  wirePart(name, ...pins) {
    this.parts[name] = new { hx711: Hx711, as5047: As5047, as5600: As5600 }[name](this, ...pins);
    this.parts[name].pins ??= pins;
    this.attachPart(name);
  }

  attachPart(name) {
    const part = this.parts[name], wired = () => name in this.parts;
    part.attach?.(this.mcu, wired);
    for (const pin of part.watched) {
      this.mcu.gpio[pin].addListener((state, last) => {
        const high = state === GPIOPinState.High;
        if (wired() && high !== (last === GPIOPinState.High)) part.changed(pin, high);
      });
    }
  }

  unplug(name) {
    for (const pin of this.parts[name].pins) this.levels[pin] = null;
    delete this.parts[name];
  }

  load(name, number) {
    this.parts[name]?.load(number);
  }

  set(pin, level) {
    if (level !== null) this.mcu.gpio[pin].setInputValue(level);
    this.levels[pin] = level;
  }

  setVolts(channel, volts) {
    this.volts[channel] = volts;
  }

  wireEncoder(slot, a, b, z) {
    this.encoders[slot] = new Encoder(this, a, b, z);
  }

  placeIndex(slot, count) {
    this.encoders[slot].index = count;
  }

  skipEdge(slot) {
    this.encoders[slot].count += 2;
    this.encoders[slot].show();
  }

  send(hex) {
    this.inbox.push(...Buffer.from(hex, 'hex'));
  }

  hang() {
    this.hanging = true;
  }

  slow(times) {
    this.cycle = CYCLE * times;
  }

  run(span, counts, watched) {
    const end = (this.goal += span);
    this.levels.forEach((level, pin) => {
      const gpio = this.mcu.gpio[pin];
      if (level === null && gpio.rawInputValue !== gpio.pullupEnabled) gpio.setInputValue(gpio.pullupEnabled);
    });
    this.encoders.forEach((encoder, slot) => encoder.aim(counts[slot], end - this.now));
    this.feed();
    for (;;) {
      let first = null;
      for (const encoder of this.encoders) if (encoder.due < (first?.due ?? Infinity)) first = encoder;
      this.runUntil(first ? first.due : end);
      if (!first) break;
      first.edge();
    }
    const sent = Buffer.from(this.outbox.splice(0)).toString('hex');
    return [sent, this.firstSent, this.awake, watched.map((pin) => this.duty(pin))];
  }

  runUntil(time) {
    while (this.now < time) {
      const { core, clock } = this.mcu, end = time - this.epoch, { cycle } = this;
      if (this.hanging && !core.IPSR && !core.PM) this.enterEndlessLoop();
      let cycles = 0;
      while (clock.nanos < end && !this.bitten) {
        if (core.waiting) {
          clock.tick(Math.min(clock.nextAlarm ? clock.nanosToNextAlarm : Infinity, end - clock.nanos));
        } else {
          const taken = core.executeInstruction();
          cycles += taken;
          clock.tick(taken * cycle);
        }
      }
      this.awake += cycles * cycle;
      if (!this.bitten) return;
      this.reset(this.bitten);
    }
  }

  // With its interrupts and its PWM still running.
  enterEndlessLoop() {
    const { core } = this.mcu, UNUSED_RAM = 0x20030000;
    this.mcu.writeUint16(UNUSED_RAM, 0xe7fe); // b .
    Object.assign(core, { PC: UNUSED_RAM, waiting: false });
    this.hanging = false;
  }
}

const chips = new Map(), buffer = Buffer.alloc(1 << 16);
for (let text = '', size; (size = fs.readSync(0, buffer)); ) {
  if (!(text += buffer.latin1Slice(0, size)).endsWith('\n')) continue;
  const [number, closed, calls] = JSON.parse(text);
  let answer;
  try {
    for (const other of closed) chips.delete(other);
    for (const [name, ...values] of calls) {
      if (name === 'open') chips.set(number, new Chip(...values));
      else answer = { result: chips.get(number)[name](...values) };
    }
  } catch (error) {
    answer = { error: error.stack };
  }
  fs.writeSync(1, JSON.stringify(answer) + '\n');
  text = '';
}
