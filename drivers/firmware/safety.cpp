#include "safety.h"

namespace safety {
namespace {

using wire::Fault;

constexpr uint16_t NO_TOKEN = 0;
constexpr uint16_t OLDEST = 0x7FFF;       // ticks; a command's age counts no higher
constexpr uint8_t OVERCURRENT_STEPS = 3;  // in a row, since one reading may be noise
constexpr uint8_t MOST_ENCODER_ERRORS = 8;

board::Pin stop_line;  // closed to ground, so that a broken wire stops the motors too
bool is_armed = false;
uint8_t latched = 0;
uint16_t token = NO_TOKEN, tokens = 0;
uint16_t watchdog = 0, age = OLDEST, newest = 0;  // ticks
wire::Travel travel[wire::SLOTS];
uint8_t overcurrent[wire::SLOTS], errors_at_arming[wire::SLOTS];

void trip(Fault fault, uint8_t slot = 0) {
  if (!is_armed) return;  // the first cause stands
  latched = uint8_t(fault) | (slot ? wire::SECOND_JOINT : 0);
  disarm();
}

INLINE void check_joint(uint8_t i, const Motor& motor) {
  const Encoder& encoder = encoders[i];
  const bool over = motor.used() && abs(motor.current) > motor.trip_current;
  const uint8_t errors = encoder.errors - errors_at_arming[i];
  overcurrent[i] = over ? overcurrent[i] + 1 : 0;
  if (overcurrent[i] >= OVERCURRENT_STEPS) trip(Fault::Current, i);
  if (encoder.count < travel[i].least) trip(Fault::Travel, i);
  if (encoder.count > travel[i].greatest) trip(Fault::Travel, i);
  if (errors >= MOST_ENCODER_ERRORS) trip(Fault::Encoder, i);
  if (motor.bridge_failed()) trip(Fault::DriveError, i);
}

}  // namespace

void begin() { stop_line.begin(config::E_STOP, INPUT_PULLUP); }
bool armed() { return is_armed; }
uint8_t fault() { return latched; }
uint16_t answered() { return newest; }
void set_watchdog(uint16_t ticks) { watchdog = ticks < OLDEST ? ticks : OLDEST - 1; }

uint16_t clear() {
  latched = 0;
  while (token == NO_TOKEN) token = ++tokens;
  return token;
}

void arm(const wire::Arm& request, uint16_t tick) {
  if (token == NO_TOKEN) return;
  if (request.token != token) return;
  if (uint16_t(tick - request.tick) > watchdog) return;
  for (uint8_t i = 0; i < wire::SLOTS; ++i) {
    travel[i] = request.travel[i];
    errors_at_arming[i] = encoders[i].errors;
  }
  token = NO_TOKEN;
  age = 0;
  is_armed = true;
}

void disarm() {
  is_armed = false;
  token = NO_TOKEN;
}

bool fresh(uint16_t answers, uint16_t tick) {
  if (uint16_t(tick - answers) >= age) return false;
  age = tick - answers;
  newest = answers;
  return true;
}

void tick() {
  if (age < OLDEST) ++age;
}

void check(const Motor motors[wire::SLOTS]) {
  if (stop_line.high()) trip(Fault::EStop);
  if (age > watchdog) trip(Fault::Watchdog);
  check_joint(0, motors[0]);
  check_joint(1, motors[1]);
}

}  // namespace safety
