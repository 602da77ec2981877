// Any board, by the standard Arduino functions alone. They offer no hardware watchdog and no
// choice of PWM frequency: add your board's own calls at the places marked PORT.

#include "encoder.h"

#if BOARD_IS_GENERIC

#ifndef ARDUINO_ISR_ATTR  // an ESP32 keeps interrupt code in RAM
#define ARDUINO_ISR_ATTR
#endif

namespace {

constexpr uint8_t SUPPLY_EVERY = 16;  // steps; analogRead is slow on some boards

uint16_t step_us;
uint32_t last_step;
uint8_t samples = 0;
int16_t widths[config::JOINTS] = {-1, -1};

void ARDUINO_ISR_ATTR first_edge() { on_edge<0>(encoders[0].a_high(), encoders[0].b_high()); }
void ARDUINO_ISR_ATTR second_edge() { on_edge<1>(encoders[1].a_high(), encoders[1].b_high()); }

}  // namespace

void board::begin() {
  Serial.begin(config::BAUD);
#ifndef __AVR__
  analogReadResolution(10);
#endif
  for (uint8_t i = 0; i < config::JOINTS; ++i) {
    pinMode(config::BRIDGE_PWM[i], OUTPUT);
    const auto handler = i ? second_edge : first_edge;
    attachInterrupt(digitalPinToInterrupt(config::ENCODER_A[i]), handler, CHANGE);
    attachInterrupt(digitalPinToInterrupt(config::ENCODER_B[i]), handler, CHANGE);
  }
  // PORT: set the PWM frequency to 20 kHz.
}

uint8_t board::reset_cause() { return wire::Reset::Unknown; }

void board::run_watchdog(bool /* on */) {
  // PORT: start or stop the hardware watchdog.
}

void board::feed_watchdog() {
  // PORT: feed the hardware watchdog.
}

uint16_t board::start_steps(uint16_t microseconds) {
  last_step = micros();
  return step_us = microseconds;
}

uint8_t board::take_step() {
  const uint32_t since = micros() - last_step;
  if (since < step_us) return 0;
  last_step += step_us;
  return since < 2UL * step_us ? 1 : 2;
}

void board::idle() {}

int16_t board::read() { return Serial.read(); }

void board::write(const uint8_t* bytes, uint8_t size) {
  if (Serial.availableForWrite() >= size) Serial.write(bytes, size);
}

void board::pwm(uint8_t motor, uint16_t duty) {
  const int16_t width = (duty + 1UL) * 255 >> 15;
  if (width != widths[motor]) analogWrite(config::BRIDGE_PWM[motor], widths[motor] = width);
}

void board::sample(int16_t readings[ANALOG_INPUTS]) {
  const uint8_t inputs = samples++ % SUPPLY_EVERY ? SUPPLY_INPUT : ANALOG_INPUTS;
  for (uint8_t i = 0; i < inputs; ++i) {
    if (analog_pin(i) != config::NO_PIN) readings[i] = analogRead(analog_pin(i));
  }
}

#endif
