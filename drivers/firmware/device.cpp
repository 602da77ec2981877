#include "device.h"

#include <string.h>

#include "framing.h"
#include "safety.h"

Encoder encoders[wire::SLOTS];

namespace device {
namespace {

using board::LONGEST_STEP_US;
using wire::Kind;
using wire::Result;

constexpr uint32_t SUPPLY_SCALE =  // 1/256 of 10 mV for each analog step
    25600 * config::SUPPLY_DIVIDER * config::ANALOG_VOLTS / board::ANALOG_STEPS + 0.5f;

// The emulator changes the last letter in its copy of the binary, and nothing else.
volatile char origin[] = "emulated?n";

Motor motors[wire::SLOTS];
board::Pin lamp;
framing::Decoder decoder;
bool greeted = false, streaming = false, driving = false;
uint8_t state_size;
uint16_t steps_per_tick = wire::BEACON_US / LONGEST_STEP_US, steps = 0;
uint32_t tick = 0;
int16_t readings[3];

void send(const void* message, uint8_t size, bool after_zero) {
  uint8_t frame[1 + sizeof(wire::Identity) + framing::OVERHEAD];
  frame[0] = 0;  // ends whatever a bootloader or a restart left on the line
  framing::encode(message, size, frame + 1);
  board::write(frame + !after_zero, size + framing::OVERHEAD + after_zero);
}

void send_identity(uint16_t serial) {
  wire::Identity identity = {
      {Kind::Identity, serial}, wire::VERSION, 0, 0, board::reset_cause(), ""};
  if (origin[sizeof origin - 2] == 'y') identity.features |= wire::IS_SIMULATED;
  if (config::SUPPLY != config::NO_PIN) identity.features |= wire::HAS_SUPPLY;
  for (uint8_t i = 0; i < wire::SLOTS; ++i) {
    if (config::INDEX[i] != config::NO_PIN) identity.features |= wire::HAS_INDEX;
    if (config::CURRENT[i] == config::NO_PIN) continue;
    identity.features |= config::CURRENT_IS_SIGNED ? wire::HAS_EFFORT : wire::HAS_CURRENT_SIZE;
  }
  strncpy(identity.name, config::NAME, sizeof identity.name);
  send(&identity, sizeof identity, true);
}

void reply(uint16_t serial, Result result, uint32_t value = 0) {
  const wire::Reply message = {{Kind::Reply, serial}, result, tick, value};
  send(&message, sizeof message, true);
}

void send_state() {
  wire::State state;
  state.kind = Kind::State;
  state.tick = tick;
  state.answered = safety::answered();
  state.status = safety::fault() | (safety::armed() ? wire::IS_ARMED : 0);
  state.supply = readings[board::SUPPLY_INPUT] * SUPPLY_SCALE >> 8;
  state.encoder_errors = 0;
  for (uint8_t i = 0; i < wire::SLOTS; ++i) {
    if (motors[i].limited) state.status |= wire::FIRST_LIMITED << i;
    state.count[i] = encoders[i].count;
    state.index[i] = encoders[i].index;
    state.current[i] = motors[i].current;
    state.encoder_errors += encoders[i].errors;
  }
  send(&state, state_size, false);
}

// The hardware watchdog runs only while armed: native USB can hold the chip for long as it is
// plugged in, and uses the watchdog itself to start an upload.
void set_motors() {
  const bool armed = safety::armed();
  if (armed && !driving) board::run_watchdog(true);
  for (Motor& motor : motors) armed ? motor.drive() : motor.off();
  if (armed == driving) return;
  if (!armed) board::run_watchdog(false);
  lamp.set(driving = armed);
}

void stop() {
  safety::disarm();
  set_motors();
}

void configure(const wire::Configure& request) {
  const uint16_t serial = request.header.serial;
  if (safety::armed()) return reply(serial, Result::Armed);
  for (uint8_t i = 0; i < wire::SLOTS; ++i) {
    if (!Motor::accepts(i, request.motor[i])) return reply(serial, Result::Mode, i);
  }
  const uint8_t size = sizeof(wire::State) - (request.index ? 0 : sizeof(wire::State::index));
  // Ten bits a byte, and a tenth to spare for replies.
  uint32_t shortest = board::HAS_UART ? (size + framing::OVERHEAD) * 11000000UL / config::BAUD : 0;
  if (shortest < board::SHORTEST_PERIOD_US) shortest = board::SHORTEST_PERIOD_US;
  const uint32_t period = request.period_ns / 1000;
  if (period < shortest) return reply(serial, Result::Period, shortest * 1000);
  steps_per_tick = (period + LONGEST_STEP_US - 1) / LONGEST_STEP_US;
  const uint16_t step_us = board::start_steps((period + steps_per_tick / 2) / steps_per_tick);
  for (uint8_t i = 0; i < wire::SLOTS; ++i) motors[i].configure(request.motor[i], step_us);
  safety::set_watchdog(request.watchdog_ticks);
  state_size = size;
  streaming = true;
  reply(serial, Result::Done, 1000UL * step_us * steps_per_tick);
}

void command(const wire::Command& message) {
  if (!safety::fresh(message.tick, tick)) return;
  if (!safety::armed()) return;
  for (uint8_t i = 0; i < wire::SLOTS; ++i) motors[i].command(message.effort[i]);
}

// The decoded message, if it is of this kind and has this kind's size.
template <class Message>
const Message* message_of(Kind kind, uint8_t size) {
  if (size != sizeof(Message)) return nullptr;
  return Kind(decoder.message[0]) == kind ? reinterpret_cast<Message*>(decoder.message) : nullptr;
}

void receive(uint8_t size) {
  if (auto message = message_of<wire::Command>(Kind::Command, size)) {
    command(*message);
  } else if (auto request = message_of<wire::Arm>(Kind::Arm, size)) {
    safety::arm(*request, tick);
  } else if (auto request = message_of<wire::Header>(Kind::Stop, size)) {
    stop();
    reply(request->serial, Result::Done);
  } else if (auto request = message_of<wire::Header>(Kind::Hello, size)) {
    stop();
    greeted = true;
    streaming = false;
    send_identity(request->serial);
  } else if (auto request = message_of<wire::Header>(Kind::Clear, size)) {
    if (!streaming) return;
    if (safety::armed()) return reply(request->serial, Result::Armed);
    reply(request->serial, Result::Done, safety::clear());
  } else if (auto request = message_of<wire::Configure>(Kind::Configure, size)) {
    if (!greeted) return;
    configure(*request);
  }
}

void step() {
  encoders[0].update();
  encoders[1].update();
  board::sample(readings);
  motors[0].sense(readings[0]);
  motors[1].sense(readings[1]);
  const bool ticked = ++steps >= steps_per_tick;
  if (ticked) {
    steps = 0;
    ++tick;
    safety::tick();
  }
  safety::check(motors);
  set_motors();
  if (ticked && streaming) send_state();
  if (ticked && !greeted) send_identity(wire::UNASKED);
}

}  // namespace

void begin() {
  for (uint8_t i = 0; i < wire::SLOTS; ++i) {
    motors[i].begin(i);
    encoders[i].begin(i);
  }
  lamp.begin(config::ARMED_LAMP, OUTPUT);
  safety::begin();
  board::begin();
  board::start_steps(LONGEST_STEP_US);
}

void poll() {
  if (const uint8_t due = board::take_step()) {
    step();
    // A chip that cannot keep up would be slow to stop, so let it restart.
    if (driving && due == 1) board::feed_watchdog();
    return;
  }
  const int16_t byte = board::read();
  if (byte < 0) return board::idle();
  if (const uint8_t size = decoder.feed(byte)) receive(size);
}

}  // namespace device
