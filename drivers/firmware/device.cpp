#include "device.h"

#include "host.h"
#include "safety.h"
#include "sensors.h"
#include "spring.h"

Encoder encoders[config::ENCODERS];

namespace device {
namespace {

using board::LONGEST_STEP_US;
using config::JOINTS;
using wire::Answer;
using wire::Feature;
using wire::Kind;
using wire::Option;

constexpr uint8_t OFFERED = (board::IS_FAST ? Option::BackEmf | Option::Spring : 0) |
                            (config::CHANNELS ? Option::Sensors : 0);
constexpr bool EXTENDED = OFFERED != 0;
constexpr wire::Shape PLAIN = {1, 0, wire::SLOTS, 0, 0, 0, 0};
constexpr uint32_t SUPPLY_SCALE =  // for each analog step
    float(wire::VOLT) * (1 << board::FRACTION_BITS) * config::SUPPLY_DIVIDER *
        config::ANALOG_VOLTS / board::ANALOG_STEPS + 0.5f;

// The emulator changes the last letter in its copy of the binary, and nothing else.
volatile char origin[] = "emulated?n";

Motor motors[JOINTS];
Spring springs[JOINTS];
board::Pin lamp;
framing::Decoder<host::LONGEST_IN> decoder;
wire::Shape shape = PLAIN;
bool greeted = false, streaming = false, driving = false;
bool sprung = false;  // the newest command was a spring
uint16_t steps_per_tick = wire::BEACON * 1e6f / LONGEST_STEP_US + 0.5f, steps = 0;
uint32_t tick = 0;
int16_t readings[board::ANALOG_INPUTS];

// These fold to constants on a board that offers nothing, which then carries none of that code.
INLINE wire::Shape shape_in_use() {
  return EXTENDED ? shape : wire::Shape{1, 0, wire::SLOTS, shape.indexes, 0, 0, 0};
}
INLINE bool has_springs() { return board::IS_FAST && shape.applied; }

void send_identity(uint16_t serial) {
  wire::Identity identity = {wire::VERSION, 0, config::CHANNELS, board::reset_cause(), ""};
  if (origin[sizeof origin - 2] == 'y') identity.features |= Feature::Simulated;
  if (config::SUPPLY != config::NO_PIN) identity.features |= Feature::Supply;
  if (EXTENDED) identity.features |= Feature::Extended;
  for (uint8_t i = 0; i < JOINTS; ++i) {
    if (config::INDEX[i] != config::NO_PIN) identity.features |= Feature::Index;
    if (config::CURRENT[i] == config::NO_PIN) continue;
    identity.features |= config::CURRENT_IS_SIGNED ? Feature::Effort : Feature::CurrentSize;
  }
  strncpy(identity.name, config::NAME, sizeof identity.name);
  host::answer(Kind::Identity, serial, identity);
}

void describe(uint16_t serial, uint8_t channel) {
  if (channel >= config::CHANNELS) return;
  wire::Description description = {"", "", "measured"};
  strncpy(description.name, config::CHANNEL_NAMES[channel], sizeof description.name - 1);
  host::answer(Kind::Channel, serial, description);
}

void reply(uint16_t serial, uint8_t result, uint32_t value = 0) {
  host::answer(Kind::Reply, serial, wire::Reply{result, tick, value});
}

void send_state() {
  const wire::Shape shape = shape_in_use();
  wire::State state;
  state.kind = Kind::State;
  state.tick = tick;
  state.answered = safety::answered();
  state.supply = readings[board::SUPPLY_INPUT] * SUPPLY_SCALE >> board::FRACTION_BITS;
  state.encoder_errors = 0;
  uint8_t limited = 0;
  for (uint8_t i = 0; i < shape.joints; ++i) {
    if (motors[i].limited) limited |= 1 << i;
    state.position[i] = encoders[i].count;
    state.index[i] = encoders[i].index;
    state.measured[i] = motors[i].current;
    state.encoder_errors += encoders[i].errors;
    if (has_springs()) springs[i].take_means(steps_per_tick, state.applied[i], state.measured[i]);
  }
  if (shape.channels) sensors::take(state.reading);
  const uint8_t status = safety::fault() | (safety::armed() ? wire::ARMED : 0);
  state.status = status | limited << wire::FIRST_LIMITED;
  state.extended_status = status | limited << wire::FIRST_LIMITED_EXTENDED;
  host::Writer writer;
  state.each(shape, writer);
  writer.send(false);
}

// The hardware watchdog runs only while armed: native USB can hold the chip for long as it is
// plugged in, and uses the watchdog itself to start an upload.
void set_motors() {
  const bool armed = safety::armed();
  if (armed && !driving) board::run_watchdog(true);
  for (Motor& motor : motors) armed ? motor.drive() : motor.off();
  if (!armed) sprung = false;
  if (armed == driving) return;
  if (!armed) board::run_watchdog(false);
  lamp.set(driving = armed);
}

void stop() {
  safety::disarm();
  set_motors();
}

// In µs. A UART takes ten bits a byte, and needs a tenth to spare for replies.
uint32_t shortest_period(const wire::Shape& wanted) {
  host::Writer writer;
  wire::State().each(wanted, writer);
  const uint32_t line = board::HAS_UART ? writer.frame_size() * 11000000UL / config::BAUD : 0;
  return line > board::SHORTEST_PERIOD_US ? line : board::SHORTEST_PERIOD_US;
}

void configure(uint16_t serial, const wire::Configure& request, const wire::Shape& wanted) {
  if (safety::armed()) return reply(serial, Answer::Armed);
  for (uint8_t i = 0; i < wanted.joints; ++i) {
    if (!Motor::accepts(i, request.motor[i])) return reply(serial, Answer::Mode, i);
  }
  const uint32_t period = request.timing.period / 1000, shortest = shortest_period(wanted);
  if (period < shortest) return reply(serial, Answer::Period, shortest * 1000);
  steps_per_tick = (period + LONGEST_STEP_US - 1) / LONGEST_STEP_US;
  const uint16_t step_us = board::start_steps((period + steps_per_tick / 2) / steps_per_tick);
  for (uint8_t i = 0; i < JOINTS; ++i) {
    motors[i].configure(request.motor[i], request.back_emf[i], step_us);
    const bool in_volts = request.motor[i].mode == wire::Mode::Voltage;
    if (board::IS_FAST) springs[i].configure(step_us, in_volts ? request.back_emf[i] : 0);
  }
  safety::configure(wanted.joints, request.timing.watchdog);
  shape = wanted;
  steps = 0;
  streaming = true;
  reply(serial, Answer::Done, 1000UL * step_us * steps_per_tick);
}

// Its first fields say what shape the rest has, so it is read twice.
void read_configuration(const wire::Header& header, host::Reader body) {
  wire::Configure request = {};  // a joint that it leaves out has no motor
  wire::Shape wanted = PLAIN;
  if (EXTENDED && header.kind == Kind::ConfigureExtended) {
    wanted = {0, 1, 0, 0, 0, 0, 0};
    host::Reader(body).take(request, wanted);
    const uint8_t joints = request.extension.joints;
    const uint16_t options = request.extension.options;
    if (joints > JOINTS || options & ~OFFERED) return reply(header.serial, Answer::Unable);
    wanted.joints = joints;
    if (options & Option::BackEmf) wanted.back_emfs = joints;
    if (options & Option::Spring) wanted.applied = joints;
    if (options & Option::Sensors) wanted.channels = config::CHANNELS;
  }
  if (!body.take(request, wanted)) return;
  if (request.timing.indexed) wanted.indexes = wanted.joints;
  configure(header.serial, request, wanted);
}

void serve(host::Reader body) {
  wire::Header header;
  body(&header, sizeof header);
  const bool bare = body.exact();
  if (bare && header.kind == Kind::Stop) {
    stop();
    reply(header.serial, Answer::Done);
  } else if (bare && header.kind == Kind::Hello) {
    stop();
    greeted = true;
    streaming = false;
    send_identity(header.serial);
  } else if (bare && header.kind == Kind::Clear) {
    if (!streaming) return;
    if (safety::armed()) return reply(header.serial, Answer::Armed);
    reply(header.serial, Answer::Done, safety::clear());
  } else if (EXTENDED && bare && header.kind == Kind::Query) {
    host::answer(Kind::Abilities, header.serial, wire::Extension{JOINTS, OFFERED});
  } else if (config::CHANNELS && header.kind == Kind::Describe) {
    wire::Describe request;
    body(&request, sizeof request);
    if (body.exact()) describe(header.serial, request.channel);
  } else if (header.kind == Kind::Configure || (EXTENDED && header.kind == Kind::ConfigureExtended)) {
    if (greeted) read_configuration(header, body);
  }
}

// Whether a command that answers this tick may be applied.
bool applies(uint16_t answers) { return safety::fresh(answers, tick) && safety::armed(); }

void receive(uint8_t size) {
  const wire::Shape shape = shape_in_use();
  host::Reader reader(decoder.message, size);
  const uint8_t kind = decoder.message[0];
  if (kind == Kind::Command) {
    wire::Command message;
    if (!reader.take(message, shape) || !applies(message.tick)) return;
    for (uint8_t i = 0; i < shape.joints; ++i) motors[i].command(message.effort[i]);
    sprung = false;
  } else if (kind == Kind::Spring && has_springs()) {
    wire::Springs message;
    if (!reader.take(message, shape) || !applies(message.tick)) return;
    for (uint8_t i = 0; i < shape.joints; ++i) {
      safety::check_spring(i, message.spring[i]);
      springs[i].law = message.spring[i];
    }
    sprung = true;
  } else if (kind == Kind::Arm) {
    wire::Arm request;
    if (reader.take(request, shape)) safety::arm(request, tick);
  } else if (size >= sizeof(wire::Header)) {
    serve(reader);
  }
}

INLINE void sense(uint8_t i) {
  encoders[i].update();
  motors[i].sense(readings[i], encoders[i].moved);
  if (!has_springs() || i >= shape.joints) return;
  springs[i].follow(encoders[i].moved, motors[i].applied, motors[i].current);
  if (sprung) motors[i].command_si(springs[i].effort(encoders[i].count));
}

void step() {
  board::sample(readings);
  sense(0);  // spelled out, so that an AVR knows their addresses
  sense(1);
  for (uint8_t i = 2; i < JOINTS; ++i) sense(i);
  if (config::ENCODERS > JOINTS) encoders[config::ENCODERS - 1].update();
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
  if (config::CHANNELS) sensors::read(steps_per_tick - steps, readings[board::THERMISTOR_INPUT]);
}

}  // namespace

void begin() {
  for (uint8_t i = 0; i < JOINTS; ++i) motors[i].begin(i);
  for (uint8_t i = 0; i < config::ENCODERS; ++i) encoders[i].begin(i);
  lamp.begin(config::ARMED_LAMP, OUTPUT);
  safety::begin();
  board::begin();
  sensors::begin();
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
