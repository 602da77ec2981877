// The Raspberry Pi Pico, under the arduino-pico core. The core's Serial is the USB port, and the
// rest is done with the Pico SDK that the core includes.

#include "board.h"

#if BOARD_IS_PICO

#include <hardware/adc.h>
#include <hardware/clocks.h>
#include <hardware/i2c.h>
#include <hardware/irq.h>
#include <hardware/pwm.h>
#include <hardware/sync.h>
#include <hardware/timer.h>
#include <hardware/watchdog.h>

namespace {

constexpr uint32_t PWM_RATE = 20000, I2C_RATE = 400000;  // Hz
constexpr uint32_t WATCHDOG_MS = 15;
constexpr uint8_t FIRST_ANALOG_PIN = 26;

uint32_t pwm_steps;  // 3125 at 125 MHz
uint step_alarm;
uint32_t step_us, next_step;
volatile uint32_t steps_made = 0;
uint32_t steps_taken = 0;

// The inputs that are wired: each one's place among the readings, and its converter's channel.
uint8_t inputs = 0, places[board::ANALOG_INPUTS], channels[board::ANALOG_INPUTS];
volatile uint8_t started;  // how many of them have been started in this round
volatile int16_t converted[board::ANALOG_INPUTS];
uint32_t wrap_bit;  // of the PWM slice that times them

// Handlers run from RAM, so that a miss in the flash cache cannot make them late.
void __not_in_flash_func(on_step_alarm)() {
  timer_hw->intr = 1u << step_alarm;
  do {  // an alarm that is set for a time gone by would wait for 72 minutes
    steps_made = steps_made + 1;
    timer_hw->alarm[step_alarm] = next_step += step_us;
  } while (int32_t(next_step - timer_hw->timerawl) <= 0);
}

// The counters run up and down together, so every pulse is centred on their return to zero. The
// ripple passes through the mean current there. One input is converted at each.
void __not_in_flash_func(on_mid_pulse)() {
  const uint8_t next = started;
  pwm_hw->intr = wrap_bit;
  if (next >= inputs) return;  // the flag may outlast the handler by a few cycles
  const int16_t last = adc_hw->result;
  adc_hw->cs = ADC_CS_EN_BITS | channels[next] << ADC_CS_AINSEL_LSB;
  hw_set_bits(&adc_hw->cs, ADC_CS_START_ONCE_BITS);
  if (next > 0) converted[places[next - 1]] = last;
  started = next + 1;
  if (next + 1 == inputs) pwm_hw->inte = 0;
}

void take_interrupt(uint number, irq_handler_t handler, uint8_t priority) {
  irq_set_exclusive_handler(number, handler);
  irq_set_priority(number, priority);
  irq_set_enabled(number, true);
}

void start_pwm() {
  pwm_steps = clock_get_hz(clk_sys) / PWM_RATE / 2;
  pwm_config settings = pwm_get_default_config();
  pwm_config_set_phase_correct(&settings, true);
  pwm_config_set_wrap(&settings, pwm_steps - 1);
  uint32_t slices = 0;
  for (uint8_t pin : config::BRIDGE_PWM) {
    pwm_init(pwm_gpio_to_slice_num(pin), &settings, false);
    gpio_set_function(pin, GPIO_FUNC_PWM);
    slices |= wrap_bit = 1u << pwm_gpio_to_slice_num(pin);
  }
  pwm_set_mask_enabled(slices);
}

void start_round() {
  started = 0;
  pwm_hw->intr = wrap_bit;  // it was raised by an earlier pulse
  pwm_hw->inte = wrap_bit;
}

void start_analog() {
  adc_init();
  for (uint8_t i = 0; i < board::ANALOG_INPUTS; ++i) {
    const uint8_t pin = board::analog_pin(i);
    if (pin == config::NO_PIN) continue;
    adc_gpio_init(pin);
    places[inputs] = i;
    channels[inputs++] = pin - FIRST_ANALOG_PIN;
  }
  if (!inputs) return;
  take_interrupt(PWM_IRQ_WRAP, on_mid_pulse, PICO_HIGHEST_IRQ_PRIORITY);
  start_round();
  delayMicroseconds(1000);  // so that the first step has readings
}

}  // namespace

void board::begin() {
  Serial.begin(config::BAUD);  // USB ignores the rate
  start_pwm();
  start_analog();
  step_alarm = hardware_alarm_claim_unused(true);
  take_interrupt(TIMER_IRQ_0 + step_alarm, on_step_alarm, PICO_DEFAULT_IRQ_PRIORITY / 2);
  hw_set_bits(&timer_hw->inte, 1u << step_alarm);
}

uint8_t board::reset_cause() {
  return watchdog_enable_caused_reboot() ? wire::Reset::HardwareWatchdog : wire::Reset::Unknown;
}

void board::run_watchdog(bool on) {
  if (on) watchdog_enable(WATCHDOG_MS, false);
  if (!on) hw_clear_bits(&watchdog_hw->ctrl, WATCHDOG_CTRL_ENABLE_BITS);
}

void board::feed_watchdog() { watchdog_update(); }

uint16_t board::start_steps(uint16_t microseconds) {
  const uint32_t masked = save_and_disable_interrupts();
  step_us = microseconds;
  timer_hw->alarm[step_alarm] = next_step = timer_hw->timerawl + step_us;
  restore_interrupts(masked);
  return microseconds;
}

uint8_t board::take_step() {
  const uint32_t due = steps_made - steps_taken;
  if (!due) return 0;
  ++steps_taken;
  return due == 1 ? 1 : 2;
}

// It returns at once if any interrupt has come since the last call, so none can be missed.
void board::idle() { __wfe(); }

int16_t board::read() { return Serial.read(); }

// With too little room, the core's write would wait for up to a second. It flushes by itself.
void board::write(const uint8_t* bytes, uint8_t size) {
  if (Serial.availableForWrite() >= size) Serial.write(bytes, size);
}

void board::pwm(uint8_t motor, uint16_t duty) {
  pwm_set_gpio_level(config::BRIDGE_PWM[motor], (duty + 1) * pwm_steps >> 15);
}

// These were converted during the last step.
void board::sample(int16_t readings[ANALOG_INPUTS]) {
  const bool done = inputs && started == inputs && adc_hw->cs & ADC_CS_READY_BITS;
  if (done) converted[places[inputs - 1]] = adc_hw->result;
  for (uint8_t i = 0; i < inputs; ++i) readings[places[i]] = converted[places[i]];
  if (done) start_round();
}

// The SDK's own transfers wait for the bus. These leave the work to the controller's queues.

void board::begin_i2c(const uint8_t pins[2], uint8_t address) {
  i2c_init(i2c0, I2C_RATE);
  for (uint8_t i = 0; i < 2; ++i) {
    gpio_set_function(pins[i], GPIO_FUNC_I2C);
    gpio_pull_up(pins[i]);
  }
  i2c0_hw->enable = 0;
  i2c0_hw->tar = address;
  i2c0_hw->enable = 1;
}

void board::start_i2c(uint8_t first_register, uint8_t size) {
  if (i2c0_hw->txflr || i2c0_hw->status & I2C_IC_STATUS_ACTIVITY_BITS) return;
  (void)i2c0_hw->clr_tx_abrt;  // after a transfer that failed, the queue is shut until this read
  while (i2c0_hw->rxflr) (void)i2c0_hw->data_cmd;
  i2c0_hw->data_cmd = first_register;
  for (uint8_t i = 0; i < size; ++i) {
    i2c0_hw->data_cmd = I2C_IC_DATA_CMD_CMD_BITS | (i == 0 ? I2C_IC_DATA_CMD_RESTART_BITS : 0) |
                        (i + 1 == size ? I2C_IC_DATA_CMD_STOP_BITS : 0);
  }
}

bool board::finish_i2c(uint8_t* bytes, uint8_t size) {
  if (i2c0_hw->rxflr < size) return false;
  while (size--) *bytes++ = i2c0_hw->data_cmd;
  return true;
}

#endif
