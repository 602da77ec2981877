// One H-bridge with its current sensor and current loop.
#pragma once

#include "board.h"

class Motor {
 public:
  int16_t current = 0;       // mA
  int16_t trip_current = 0;  // mA
  int16_t applied = 0;       // the duty or the current that is being asked for, within its limits
  bool limited = false;

  void begin(uint8_t slot);
  static bool accepts(uint8_t slot, const wire::Settings& settings);
  void configure(const wire::Settings& settings, float back_emf, uint16_t step_us);
  bool used() const { return mode_ != wire::Mode::None; }
  bool bridge_failed() const;

  void sense(int16_t reading, int16_t moved);
  void command(int16_t effort) { effort_ = effort; }
  void command_si(float effort);  // V or A
  void drive();
  void off();

 private:
  int16_t regulate(int16_t wanted);
  int32_t within(int32_t value, int32_t most);

  board::Pin a_, b_, healthy_;
  uint8_t slot_;
  uint8_t mode_ = wire::Mode::None;
  bool coast_ = true;
  int16_t effort_ = 0, max_effort_ = 0, max_duty_ = 0;
  int16_t kp_ = 0, ki_ = 0;  // 1/256 steps of duty for each mA; ki_ for each step too
  int32_t integral_ = 0;
  float steps_per_unit_ = 0;  // of effort, in a volt or an ampere
  int32_t emf_gain_ = 0, emf_ = 0;  // 1/256 steps of duty; the gain for each count in a step
  int zero_ = 0;  // the sum of the first readings
  uint8_t readings_ = 0;
};
