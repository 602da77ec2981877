#include "sensors.h"

#include "encoder.h"

namespace sensors {
namespace {

constexpr uint8_t STEPS_IN_A_MS = 1000 / board::LONGEST_STEP_US;

int32_t newest[config::MOST_CHANNELS];

// A clock that we drive, and a line on which the part answers each rising edge with a bit.
class Shifter {
 public:
  board::Pin clock, data;

  void begin(const uint8_t pins[2]) {
    clock.begin(pins[0], OUTPUT);
    data.begin(pins[1], INPUT_PULLUP);  // so that a part that is absent reads as all ones
  }

  INLINE bool next_bit() {
    clock.pulse();
    return data.high();
  }
};

// Counts on from the last angle, by the shorter way round.
class Turns {
 public:
  int32_t follow(uint16_t angle, uint16_t turn) {
    const uint16_t ahead = (angle - uint16_t(count_) + turn / 2) & (turn - 1);
    return count_ += int32_t(ahead) - turn / 2;
  }

 private:
  uint32_t count_ = 0;
};

// The HX711 pulls its data low when it has 24 bits. A 25th pulse raises the line again, and keeps
// channel A at a gain of 128. Its clock may rest low for as long as we like.
namespace hx711 {

constexpr uint8_t PULSES = 25, PULSES_IN_A_STEP = 5;
Shifter line;
uint8_t pulses = 0;
uint32_t bits;

void read() {
  if (pulses == 0 && line.data.high()) return;
  for (uint8_t i = 0; i < PULSES_IN_A_STEP; ++i) bits = bits << 1 | line.next_bit();
  if ((pulses += PULSES_IN_A_STEP) < PULSES) return;
  pulses = 0;
  if (bits & 1) newest[config::HX711_CHANNEL] = int32_t(bits << 7) >> 8;
}

}  // namespace hx711

// With its MOSI high, each frame asks an AS5047 for its angle, which comes in the next frame:
// a bit of even parity, an error flag that only a command could clear, and 14 bits.
namespace as5047 {

constexpr uint16_t TURN = 16384, ABSENT = 0xFFFF;
Shifter line;
board::Pin select;
Turns turns;
bool asked = false;

uint16_t frame() {
  uint16_t bits = 0;
  select.set(false);
  board::pause();
  for (uint8_t i = 0; i < 16; ++i) bits = bits << 1 | line.next_bit();
  select.set(true);
  board::pause();
  return bits;
}

void read() {
  if (board::IS_FAST || !asked) frame();  // a slow board makes do with the last frame's question
  asked = true;
  const uint16_t bits = frame();
  if (bits == ABSENT || __builtin_parity(bits)) return;
  newest[config::AS5047_CHANNEL] = turns.follow(bits, TURN);
}

}  // namespace as5047

// An AS5600's status register is followed by the two of its raw angle.
namespace as5600 {

constexpr uint8_t ADDRESS = 0x36, STATUS_REGISTER = 0x0B, MAGNET_DETECTED = 0x20;
constexpr uint16_t TURN = 4096;
Turns turns;

void collect() {
  uint8_t bytes[3];
  if (!board::finish_i2c(bytes, sizeof bytes) || !(bytes[0] & MAGNET_DETECTED)) return;
  newest[config::AS5600_CHANNEL] = turns.follow(bytes[1] << 8 | bytes[2], TURN);
}

void ask() {
  collect();
  board::start_i2c(STATUS_REGISTER, 3);
}

}  // namespace as5600

// Its number is the mean share of the divider's voltage, out of 65536.
namespace thermistor {

constexpr uint8_t READINGS = 64;
uint8_t readings = 0;
uint32_t sum = 0;

void read(int16_t reading) {
  sum += reading;
  if (++readings < READINGS) return;
  // The converter rounds down, by half a step on average.
  newest[config::THERMISTOR_CHANNEL] = (sum + READINGS / 2) * 1024 / board::ANALOG_STEPS;
  sum = readings = 0;
}

}  // namespace thermistor

}  // namespace

void begin() {
  for (uint8_t i = 0; i < config::CHANNELS; ++i) newest[i] = wire::NO_READING;
  if (config::HX711_CHANNEL >= 0) hx711::line.begin(config::HX711_PINS);
  if (config::AS5600_CHANNEL >= 0) board::begin_i2c(config::AS5600_PINS, as5600::ADDRESS);
  if (config::AS5047_CHANNEL >= 0) {
    as5047::select.begin(config::AS5047_PINS[0], OUTPUT);
    as5047::select.set(true);
    as5047::line.begin(config::AS5047_PINS + 1);
  }
}

void read(uint16_t steps_to_tick, int16_t analog) {
  // Just before each tick, and often enough between them that no half turn is missed.
  const bool angles_due = (steps_to_tick - 1) % STEPS_IN_A_MS == 0;
  if (config::AS5600_CHANNEL >= 0 && angles_due) as5600::ask();
  if (config::AS5047_CHANNEL >= 0 && angles_due) as5047::read();
  if (config::HX711_CHANNEL >= 0) hx711::read();
  if (config::THERMISTOR_CHANNEL >= 0) thermistor::read(analog);
}

void take(int32_t numbers[config::MOST_CHANNELS]) {
  if (config::AS5600_CHANNEL >= 0) as5600::collect();
  for (uint8_t i = 0; i < config::CHANNELS; ++i) {
    const bool counted = i == config::QUADRATURE_CHANNEL;
    numbers[i] = counted ? encoders[config::ENCODERS - 1].count : newest[i];
    newest[i] = wire::NO_READING;
  }
}

}  // namespace sensors
