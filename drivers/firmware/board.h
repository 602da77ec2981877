// All that the firmware needs of a board. To port it, write these for yours.
#pragma once

#include <Arduino.h>

#include "config.h"
#include "protocol.h"

namespace board {

// Starts the port, PWM (at zero), analog inputs and encoder interrupts.
void begin();
wire::Reset reset_cause();
// While the hardware watchdog runs, the chip must restart if it is not fed for about 15 ms.
void run_watchdog(bool on);
void feed_watchdog();

// A tick is a whole number of steps. Each step checks the limits and sets the motors.
// This makes a step due at even intervals, and returns the interval that it can keep.
uint16_t start_steps(uint16_t microseconds);
// How many steps are due, of which one is now taken.
uint8_t take_step();
// May wait for a byte or a step.
void idle();

// The next byte from the host, or -1.
int16_t read();
// Sends all of it or none of it, and never waits.
void write(const uint8_t* bytes, uint8_t size);

// `duty` runs to wire::FULL_DUTY. It is rounded down, so that it never passes a limit.
void pwm(uint8_t motor, uint16_t duty);

constexpr uint8_t SUPPLY_INPUT = 2;  // inputs 0 and 1 are the motors' currents
constexpr uint8_t ANALOG_PINS[] = {config::CURRENT[0], config::CURRENT[1], config::SUPPLY};
constexpr int16_t ANALOG_STEPS = 1024;
// Called at the start of each step, to read those of ANALOG_PINS that exist.
void sample(int16_t readings[3]);

#if BOARD_IS_GENERIC

constexpr uint32_t SHORTEST_PERIOD_US = 250;
constexpr uint16_t LONGEST_STEP_US = 1000;
constexpr bool HAS_UART = true;

class Pin {
 public:
  void begin(uint8_t pin, uint8_t mode) { pinMode(pin_ = pin, mode); }
  bool high() const { return digitalRead(pin_); }
  void set(bool level) { digitalWrite(pin_, level ? HIGH : LOW); }

 private:
  uint8_t pin_;
};

#else

constexpr uint32_t SHORTEST_PERIOD_US = 1000;
constexpr uint16_t LONGEST_STEP_US = 500;
#ifdef USBCON
constexpr bool HAS_UART = false;
#else
constexpr bool HAS_UART = true;
#endif

// Straight to the port: digitalRead is too slow for an encoder.
class Pin {
 public:
  void begin(uint8_t pin, uint8_t mode) {
    pinMode(pin, mode);
    const uint8_t port = digitalPinToPort(pin);
    port_ = mode == OUTPUT ? portOutputRegister(port) : portInputRegister(port);
    mask_ = digitalPinToBitMask(pin);
  }
  INLINE bool high() const { return *port_ & mask_; }
  INLINE void set(bool level) {
    noInterrupts();  // the USB interrupt blinks lamps on these ports
    *port_ = level ? *port_ | mask_ : *port_ & ~mask_;
    interrupts();
  }

 private:
  volatile uint8_t* port_;
  uint8_t mask_;
};

#endif

}  // namespace board
