#include <hardware/irq.h>
#include <hardware/uart.h>
#include <pico/runtime.h>

#include "Arduino.h"

void setup();
void loop();

SerialOnUart Serial;

void delayMicroseconds(unsigned int microseconds) {
  busy_wait_at_least_cycles(microseconds * (F_CPU / 1000000));
}

// The interrupt only wakes the processor, as USB's does.
void SerialOnUart::begin(unsigned long baud) {
  uart_init(uart0, baud);
  irq_set_exclusive_handler(UART0_IRQ, [] { uart0_hw->imsc = 0; });
  irq_set_enabled(UART0_IRQ, true);
}

int SerialOnUart::read() {
  if (uart_is_readable(uart0)) return uint8_t(uart0_hw->dr);
  if (!uart0_hw->imsc) uart0_hw->imsc = UART_UARTIMSC_RXIM_BITS;
  return -1;
}

int SerialOnUart::availableForWrite() { return 256; }

size_t SerialOnUart::write(const uint8_t* bytes, size_t size) {
  uart_write_blocking(uart0, bytes, size);
  return size;
}

extern "C" {

extern void (*__init_array_start[])(), (*__init_array_end[])();

void runtime_init() {
  runtime_run_initializers();
  for (auto construct = __init_array_start; construct < __init_array_end; ++construct) (*construct)();
}

void panic(const char*, ...) {
  for (;;) __breakpoint();
}

void exit(int) { panic(""); }

// The emulator starts after the second stage of the boot, and needs only its room.
__attribute__((used, section(".boot2"))) const uint8_t second_stage[256] = {};

int main() {
  setup();
  for (;;) loop();
}
}
