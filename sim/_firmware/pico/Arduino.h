// What the firmware uses of the arduino-pico core, for the emulator. Serial is on UART 0.
#pragma once

#include <hardware/gpio.h>
#include <stdlib.h>

#define ARDUINO_ARCH_RP2040
#define F_CPU 125000000L
#define constrain(value, low, high) ((value) < (low) ? (low) : (value) > (high) ? (high) : (value))

enum PinMode { INPUT, OUTPUT, INPUT_PULLUP };

void delayMicroseconds(unsigned int microseconds);

class SerialOnUart {
 public:
  void begin(unsigned long baud);
  int read();
  int availableForWrite();
  size_t write(const uint8_t* bytes, size_t size);
};

extern SerialOnUart Serial;
