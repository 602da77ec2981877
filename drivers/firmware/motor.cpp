#include "motor.h"

#include <math.h>

namespace {

constexpr uint8_t ZERO_READINGS = 16;
constexpr int16_t MIDDLE = board::ANALOG_STEPS / 2;
constexpr int16_t MOST_OFFSET = board::ANALOG_STEPS / 50;  // analog steps; more than this is a real current
constexpr float STEP_MA = 1000 * config::ANALOG_VOLTS / board::ANALOG_STEPS / config::VOLTS_PER_AMP;
// A sensor at the end of its range hides any more current, so limits stay inside it.
constexpr int16_t MARGIN = board::ANALOG_STEPS / 128 * 3;
constexpr float RANGE_MA = STEP_MA * ((config::CURRENT_IS_SIGNED ? MIDDLE : 2 * MIDDLE) - MARGIN);
// The current loop's crossover in rad a step: well damped with a delay of 1.5 steps.
constexpr float CROSSOVER = 0.3;
// Single counts would be jolts of voltage. The integrator makes up for this filter's lag.
constexpr uint8_t EMF_FILTER_STEPS = 4;
constexpr int32_t MOST_EMF = int32_t(wire::FULL_DUTY) << 13;  // far past any real one

int16_t steps(float value, float most = 32767) {
  if (!(value > 0)) return 0;  // NaN too
  return value < most ? value : most;
}

int16_t saturated(int32_t value) { return value > 32767 ? 32767 : value < -32767 ? -32767 : value; }

INLINE bool has_diagnostic(uint8_t slot) { return config::IS_VNH5019 && config::HAS_MOTOR[slot]; }

}  // namespace

void Motor::begin(uint8_t slot) {
  slot_ = slot;
  a_.begin(config::BRIDGE_A[slot], OUTPUT);
  b_.begin(config::BRIDGE_B[slot], OUTPUT);
  if (has_diagnostic(slot)) healthy_.begin(config::DIAGNOSTIC[slot], INPUT_PULLUP);
}

bool Motor::accepts(uint8_t slot, const wire::Settings& settings) {
  if (settings.mode == wire::Mode::None) return true;
  if (!config::HAS_MOTOR[slot]) return false;
  if (settings.mode == wire::Mode::Voltage) return true;
  return settings.mode == wire::Mode::Current && config::CURRENT_IS_SIGNED &&
         settings.resistance > 0;
}

void Motor::configure(const wire::Settings& settings, float back_emf, uint16_t step_us) {
  const float range = steps(RANGE_MA, 32000);
  const float duty_per_volt = wire::FULL_DUTY / settings.supply_voltage;
  mode_ = settings.mode;
  coast_ = settings.coast || !used();
  max_duty_ = steps(settings.max_voltage * duty_per_volt + 0.01f);
  max_effort_ = steps(settings.max_effort * 1000, 0.9f * range);
  trip_current = steps(settings.trip_current * 1000, isinf(settings.trip_current) ? 32767 : range);
  // The loop's zero cancels the winding's pole.
  const float gain = CROSSOVER * duty_per_volt * 256 / 1000;
  kp_ = steps(gain * settings.inductance / (step_us * 1e-6f));
  ki_ = steps(gain * settings.resistance + 1);
  if (!board::IS_FAST) return;
  steps_per_unit_ = mode_ == wire::Mode::Current ? wire::AMPERE : duty_per_volt;
  const float emf_gain = back_emf * duty_per_volt * 256 / (step_us * 1e-6f);
  emf_gain_ = fabsf(emf_gain) < MOST_EMF ? emf_gain : 0;
  emf_ = 0;
}

bool Motor::bridge_failed() const { return has_diagnostic(slot_) && used() && !healthy_.high(); }

void Motor::sense(int16_t reading, int16_t moved) {
  if (board::IS_FAST && emf_gain_) {
    const int64_t emf = int64_t(emf_gain_) * moved;
    emf_ += (int32_t(constrain(emf, -MOST_EMF, MOST_EMF)) - emf_) / EMF_FILTER_STEPS;
  }
  if (config::CURRENT[slot_] == config::NO_PIN) return;
  if (config::CURRENT_IS_SIGNED && readings_ < ZERO_READINGS) {  // just after a restart
    zero_ += constrain(reading, MIDDLE - MOST_OFFSET, MIDDLE + MOST_OFFSET);
    ++readings_;
    return;
  }
  constexpr int32_t SCALE = STEP_MA * (1 << board::FRACTION_BITS) / ZERO_READINGS + 0.5f;
  const int sixteenths = reading * ZERO_READINGS - zero_;
  current = saturated(sixteenths * SCALE >> board::FRACTION_BITS);
}

void Motor::command_si(float effort) {
  const float size = fabsf(effort) * steps_per_unit_;
  effort_ = effort < 0 ? -steps(size) : steps(size);
}

void Motor::drive() {
  if (!used()) return;
  limited = false;
  const bool regulated = mode_ == wire::Mode::Current;
  applied = within(effort_, regulated ? max_effort_ : max_duty_);
  const int16_t duty = regulated ? regulate(applied) : applied;
  a_.set(duty > 0);
  b_.set(config::IS_VNH5019 ? duty < 0 : true);
  board::pwm(slot_, duty < 0 ? -duty : duty);
}

void Motor::off() {
  effort_ = 0;
  applied = 0;
  integral_ = 0;
  limited = false;
  if (config::IS_VNH5019) {  // with both inputs low, it brakes while PWM is high
    a_.set(false);
    b_.set(false);
    board::pwm(slot_, coast_ ? 0 : wire::FULL_DUTY);
  } else {  // it brakes while enabled with PWM low
    board::pwm(slot_, 0);
    b_.set(!coast_);
  }
}

int16_t Motor::regulate(int16_t wanted) {
  const int32_t error = saturated(int32_t(wanted) - current), most = int32_t(max_duty_) << 8;
  const int32_t emf = board::IS_FAST ? emf_ : 0;
  const int32_t steady = within(emf + integral_ + error * ki_, most);
  integral_ = steady - emf;
  return within(steady + error * kp_, most) >> 8;
}

int32_t Motor::within(int32_t value, int32_t most) {
  if (value <= most && value >= -most) return value;
  limited = true;
  return value > 0 ? most : -most;
}
