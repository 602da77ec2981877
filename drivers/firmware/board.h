// All that the firmware needs of a board. To port it, write these for yours.
#pragma once

#include <Arduino.h>

#include "config.h"
#include "protocol.h"

#if BOARD_IS_PICO
#ifndef ARDUINO_ARCH_RP2040
#error "Choose the Raspberry Pi Pico of the arduino-pico core as the board."
#endif
#include <hardware/gpio.h>
#include <hardware/sync.h>
#endif

namespace board {

// Starts the port, PWM (at zero), analog inputs and encoder interrupts.
void begin();
uint8_t reset_cause();  // one of wire::Reset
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

// The motors' currents come first among the analog inputs.
constexpr uint8_t SUPPLY_INPUT = config::JOINTS, THERMISTOR_INPUT = SUPPLY_INPUT + 1;
constexpr uint8_t ANALOG_INPUTS = THERMISTOR_INPUT + 1;
INLINE constexpr uint8_t analog_pin(uint8_t input) {
  return input < SUPPLY_INPUT    ? config::CURRENT[input]
         : input == SUPPLY_INPUT ? config::SUPPLY
                                 : config::THERMISTOR_PINS[0];
}
// Called at the start of each step, to read those that are wired.
void sample(int16_t readings[ANALOG_INPUTS]);

// Only a board that reads an AS5600 needs these. None of them waits.
void begin_i2c(const uint8_t pins[2], uint8_t address);
void start_i2c(uint8_t first_register, uint8_t size);
bool finish_i2c(uint8_t* bytes, uint8_t size);

constexpr bool IS_FAST = BOARD_IS_PICO;  // enough for floats in every step
constexpr int16_t ANALOG_STEPS = BOARD_IS_PICO ? 4096 : 1024;
constexpr uint8_t FRACTION_BITS = BOARD_IS_PICO ? 12 : 8;  // in the scales of analog steps

// Each kind of board also has `pause`, of at least 0.35 µs, and a Pin. A pin's `pulse` is high and
// then low for at least 0.2 µs each. No interrupt may stretch it: 60 µs high shuts an HX711 down.

#if BOARD_IS_PICO

constexpr uint32_t SHORTEST_PERIOD_US = 500;
constexpr uint16_t LONGEST_STEP_US = wire::LONGEST_STEP * 1e6f + 0.5f;
constexpr bool HAS_UART = false;

INLINE void pause() { busy_wait_at_least_cycles(F_CPU / 2500000); }

class Pin {
 public:
  void begin(uint8_t pin, uint8_t mode) {
    gpio_init(pin);
    gpio_set_dir(pin, mode == OUTPUT);
    if (mode != OUTPUT) gpio_pull_up(pin);
    mask_ = 1u << pin;
  }
  INLINE bool high() const { return gpio_get_all() & mask_; }
  INLINE void set(bool level) { level ? gpio_set_mask(mask_) : gpio_clr_mask(mask_); }
  void pulse() {
    const uint32_t masked = save_and_disable_interrupts();
    set(true);
    busy_wait_at_least_cycles(F_CPU / 4000000);
    set(false);
    restore_interrupts(masked);
    busy_wait_at_least_cycles(F_CPU / 4000000);
  }

 private:
  uint32_t mask_;
};

#elif BOARD_IS_GENERIC

constexpr uint32_t SHORTEST_PERIOD_US = 250;
constexpr uint16_t LONGEST_STEP_US = 1000;
constexpr bool HAS_UART = true;

inline void pause() { delayMicroseconds(1); }

class Pin {
 public:
  void begin(uint8_t pin, uint8_t mode) { pinMode(pin_ = pin, mode); }
  bool high() const { return digitalRead(pin_); }
  void set(bool level) { digitalWrite(pin_, level ? HIGH : LOW); }
  void pulse() {
    noInterrupts();
    set(true);
    pause();
    set(false);
    interrupts();
    pause();
  }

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

INLINE void pause() { __builtin_avr_delay_cycles(6); }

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
  INLINE void pulse() {  // each write takes five cycles
    volatile uint8_t& port = *port_;
    const uint8_t mask = mask_;
    noInterrupts();
    port |= mask;
    port &= ~mask;
    interrupts();
  }

 private:
  volatile uint8_t* port_;
  uint8_t mask_;
};

#endif

}  // namespace board
