#include "safety.h"

#include <math.h>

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
uint8_t joints = 0;  // that the host uses
uint16_t token = NO_TOKEN, tokens = 0;
uint16_t watchdog = 0, age = OLDEST, newest = 0;  // ticks
wire::Travel travel[config::JOINTS];
uint8_t overcurrent[config::JOINTS], errors_at_arming[config::JOINTS];

void trip(uint8_t fault, uint8_t slot = 0) {
  if (!is_armed) return;  // the first cause stands
  latched = fault | slot << wire::FAULT_JOINT;
  disarm();
}

INLINE void check_joint(uint8_t i, const Motor& motor) {
  if (i >= joints) return;
  const Encoder& encoder = encoders[i];
  const bool over = motor.used() && abs(motor.current) > motor.trip_current;
  const uint8_t errors = encoder.errors - errors_at_arming[i];
  overcurrent[i] = over ? overcurrent[i] + 1 : 0;
  if (overcurrent[i] >= OVERCURRENT_STEPS) trip(Fault::Current, i);
  if (encoder.count < travel[i].least) trip(Fault::Travel, i);
  if (encoder.count > travel[i].greatest) trip(Fault::Travel, i);
  if (errors >= MOST_ENCODER_ERRORS) trip(Fault::Encoder, i);
  if (encoder.burst) trip(Fault::Encoder, i);
  if (motor.bridge_failed()) trip(Fault::DriveError, i);
}

}  // namespace

void begin() { stop_line.begin(config::E_STOP, INPUT_PULLUP); }
bool armed() { return is_armed; }
uint8_t fault() { return latched; }
uint16_t answered() { return newest; }

void configure(uint8_t used, uint16_t ticks) {
  joints = used;
  watchdog = ticks < OLDEST ? ticks : OLDEST - 1;
}

uint16_t clear() {
  latched = 0;
  while (token == NO_TOKEN) token = ++tokens;
  return token;
}

void arm(const wire::Arm& request, uint16_t tick) {
  if (token == NO_TOKEN) return;
  if (request.token != token) return;
  if (uint16_t(tick - request.tick) > watchdog) return;
  for (uint8_t i = 0; i < joints; ++i) {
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

void check_spring(uint8_t joint, const wire::Spring& law) {
  // A sum is finite only if each of its terms is, and NaN fails every comparison.
  const float least = law.low > 0 ? law.low : law.high < 0 ? law.high : 0;
  const float sum = law.speed + law.stiffness + law.damping + law.feed_forward + least;
  if (!isfinite(sum)) trip(Fault::NonFinite, joint);
  if (!(law.low <= law.high)) trip(Fault::NonFinite, joint);
}

void tick() {
  if (age < OLDEST) ++age;
}

void check(const Motor motors[config::JOINTS]) {
  if (stop_line.high()) trip(Fault::EStop);
  if (age > watchdog) trip(Fault::Watchdog);
  check_joint(0, motors[0]);
  check_joint(1, motors[1]);
  for (uint8_t i = 2; i < config::JOINTS; ++i) check_joint(i, motors[i]);
}

}  // namespace safety
