// The Uno, Nano, Mega, Leonardo and Micro, by their registers. Timer 0 starts the analog
// readings, so millis() and delay() do not work. The PWM and encoder pins are fixed.

#include "encoder.h"

#if !BOARD_IS_GENERIC && !BOARD_IS_PICO

#include <avr/sleep.h>
#include <avr/wdt.h>

#if F_CPU != 16000000L
#error "This layer needs a 16 MHz board. For any other, set driver.board to generic."
#endif

namespace {

volatile uint8_t due = 0;
volatile int16_t converted[board::ANALOG_INPUTS];
constexpr uint8_t NO_INPUT = board::ANALOG_INPUTS;
volatile uint8_t converting = NO_INPUT;
volatile uint8_t half_pulse[2];  // in timer 0's counts of 0.5 us
uint8_t reset_flags __attribute__((section(".noinit")));

// After a watchdog reset the watchdog still runs, so this comes before all other start-up code.
// Most stock bootloaders have already cleared the flags, and the cause is then unknown.
__attribute__((naked, used, section(".init3"))) void keep_reset_flags() {
  reset_flags = MCUSR;
  MCUSR = 0;
  wdt_disable();
}

INLINE constexpr uint8_t channel_of(uint8_t pin) {
#ifdef __AVR_ATmega32U4__
  return pin - A0 < 4 ? 7 - (pin - A0) : 5 - (pin - A0);
#else
  return pin - A0;
#endif
}

constexpr uint8_t ADC_ON = _BV(ADEN) | _BV(ADIE) | _BV(ADPS2) | _BV(ADPS1);  // 4 us a clock

// The ripple passes through the mean current at the middle of a pulse, and a VNH5019 senses
// nothing outside it. So timer 0's compare match starts the reading, just before the middle.
INLINE void convert_at_mid_pulse(uint8_t motor) {
  constexpr uint8_t HOLD = 17;  // counts from the match until the input is held: two ADC clocks
  ADMUX = _BV(REFS0) | channel_of(motor ? config::CURRENT[1] : config::CURRENT[0]);
  ADCSRA = ADC_ON | _BV(ADATE);
#ifdef __AVR_ATmega2560__  // both timers go round in 256 counts, so a match that is missed recurs
  OCR0A = TCNT0 - TCNT2 + half_pulse[motor] - HOLD;
#else
  constexpr int8_t PERIOD = 100, SOONEST = 6;
  const uint8_t now = TCNT0;
  int8_t wait = half_pulse[motor] - HOLD - uint8_t(TCNT1 >> 3);
  while (wait < SOONEST) wait += PERIOD;
  OCR0A = now + wait;
#endif
  TIFR0 = _BV(OCF0A);  // only this flag's rise starts a reading
}

INLINE void convert_now(uint8_t input) {
  converting = input;
  ADMUX = _BV(REFS0) | channel_of(board::analog_pin(input));
  ADCSRA = ADC_ON | _BV(ADSC);
}

// Starts on the first analog input, from this one on, that is wired.
INLINE void convert(uint8_t from) {
  if (from == 0 && config::CURRENT[0] != config::NO_PIN) {
    convert_at_mid_pulse(converting = 0);
  } else if (from <= 1 && config::CURRENT[1] != config::NO_PIN) {
    convert_at_mid_pulse(converting = 1);
  } else if (from <= board::SUPPLY_INPUT && config::SUPPLY != config::NO_PIN) {
    convert_now(board::SUPPLY_INPUT);
  } else if (from <= board::THERMISTOR_INPUT && config::THERMISTOR_CHANNEL >= 0) {
    convert_now(board::THERMISTOR_INPUT);
  } else {
    converting = NO_INPUT;
    ADCSRA = ADC_ON;
  }
}

void start_analog() {
  TIMSK0 = 0;
  TCCR0A = 0;
  TCCR0B = _BV(CS01);
  ADCSRB = _BV(ADTS1) | _BV(ADTS0);
  cli();
  convert(0);
  sei();
}

}  // namespace

// The steps are paced by a timer that neither the PWM nor the readings need, at 4 us a count.

#ifdef __AVR_ATmega328P__

ISR(TIMER2_COMPA_vect) { ++due; }

static void start_step_timer(uint8_t counts) {
  TCCR2A = _BV(WGM21);
  TCCR2B = _BV(CS22);
  OCR2A = counts - 1;
  TCNT2 = 0;
  TIMSK2 = _BV(OCIE2A);
}

#else

ISR(TIMER3_COMPA_vect) { ++due; }

static void start_step_timer(uint8_t counts) {
  TCCR3A = 0;
  TCCR3B = _BV(WGM32) | _BV(CS31) | _BV(CS30);
  OCR3A = counts - 1;
  TCNT3 = 0;
  TIMSK3 = _BV(OCIE3A);
}

#endif

ISR(ADC_vect) {
  const uint8_t input = converting;
  converted[input] = ADC;
  convert(input + 1);
}

// Encoder interrupts and PWM timers.

#if defined(__AVR_ATmega328P__)

ISR(PCINT2_vect) { on_edge<0>(PIND & _BV(3), PIND & _BV(5)); }
ISR(PCINT1_vect) { on_edge<1>(PINC & _BV(4), PINC & _BV(5)); }

static void start_encoders() {
  PCMSK2 = _BV(PCINT19) | _BV(PCINT21);  // D3, D5
  PCMSK1 = _BV(PCINT12) | _BV(PCINT13);  // A4, A5
  PCICR = _BV(PCIE2) | _BV(PCIE1);
}

#elif defined(__AVR_ATmega2560__)

ISR(INT3_vect) { on_edge<0>(PIND & _BV(3), PIND & _BV(2)); }
ISR(INT2_vect, ISR_ALIASOF(INT3_vect));
ISR(INT1_vect) { on_edge<1>(PIND & _BV(1), PIND & _BV(0)); }
ISR(INT0_vect, ISR_ALIASOF(INT1_vect));

static void start_encoders() {
  EICRA = _BV(ISC30) | _BV(ISC20) | _BV(ISC10) | _BV(ISC00);  // D18 to D21, on any change
  EIMSK = _BV(INT3) | _BV(INT2) | _BV(INT1) | _BV(INT0);
}

#elif defined(__AVR_ATmega32U4__)

ISR(INT2_vect) { on_edge<0>(PIND & _BV(2), PIND & _BV(3)); }
ISR(INT3_vect, ISR_ALIASOF(INT2_vect));
ISR(INT0_vect) { on_edge<1>(PIND & _BV(0), PINB & _BV(7)); }
ISR(PCINT0_vect, ISR_ALIASOF(INT0_vect));

static void start_encoders() {
  EICRA = _BV(ISC20) | _BV(ISC30) | _BV(ISC00);  // D0, D1 and D3, on any change
  EIMSK = _BV(INT2) | _BV(INT3) | _BV(INT0);
  PCMSK0 = _BV(PCINT7);  // D11
  PCICR = _BV(PCIE0);
}

#else
#error "This chip is not known here. Check the board in the IDE, or set driver.board to generic."
#endif

// Fast PWM gives a sliver of a pulse even at 0, so a duty of nothing disconnects the pin.
template <class Width>
static INLINE void set_pwm(volatile uint8_t& control, uint8_t connect, volatile Width& compare,
                    uint16_t width) {
  const Width last = width ? width - 1 : 0;
  cli();  // the analog interrupt reads timer 1, whose 16-bit registers share their high byte
  compare = last;
  sei();
  control = width ? control | connect : control & ~connect;
}

#ifdef __AVR_ATmega2560__  // here D9 and D10 are on the 8-bit timer 2: 256 steps at 7.8 kHz

static void start_pwm() {
  TCCR2A = _BV(WGM21) | _BV(WGM20);
  TCCR2B = _BV(CS21);
}

void board::pwm(uint8_t motor, uint16_t duty) {
  const uint16_t width = (duty + 1) >> 7;
  half_pulse[motor] = width >> 1;
  motor ? set_pwm(TCCR2A, _BV(COM2A1), OCR2A, width) : set_pwm(TCCR2A, _BV(COM2B1), OCR2B, width);
}

#else  // timer 1: 800 steps at 20 kHz

constexpr uint16_t PWM_STEPS = 800;

static void start_pwm() {
  TCCR1A = _BV(WGM11);
  TCCR1B = _BV(WGM13) | _BV(WGM12) | _BV(CS10);
  ICR1 = PWM_STEPS - 1;
  TCNT1 = 0;
}

void board::pwm(uint8_t motor, uint16_t duty) {
  const uint16_t width = ((duty + 1) >> 4) * (PWM_STEPS / 32) >> 6;  // it stays within 16 bits
  half_pulse[motor] = width >> 4;
  motor ? set_pwm(TCCR1A, _BV(COM1B1), OCR1B, width) : set_pwm(TCCR1A, _BV(COM1A1), OCR1A, width);
}

#endif

// The link to the host.

#ifdef USBCON

static void start_link() {}

int16_t board::read() { return Serial.read(); }

void board::write(const uint8_t* bytes, uint8_t size) {
  if (Serial.availableForWrite() <= size) return;
  Serial.write(bytes, size);
  Serial.flush();  // hands the packet over now, and does not wait
}

void board::idle() {}  // no interrupt tells of a packet

#else  // Serial's own interrupts cost twice as much as these

#ifdef USART0_RX_vect
#define USART_RX_vect USART0_RX_vect
#define USART_UDRE_vect USART0_UDRE_vect
#endif

// Each buffer is as long as its 8-bit places can count, so they wrap by themselves.
static volatile uint8_t inbox[256], in_head, in_tail, outbox[256], out_head, out_tail;
constexpr uint8_t LONGEST_QUEUE = 100;  // bytes; a longer one would only hold stale states

ISR(USART_RX_vect) { inbox[in_head++] = UDR0; }

ISR(USART_UDRE_vect) {
  uint8_t tail = out_tail;
  if (tail != out_head) UDR0 = outbox[tail++];
  out_tail = tail;
  if (tail == out_head) UCSR0B = _BV(RXEN0) | _BV(TXEN0) | _BV(RXCIE0);
}

static void start_link() {
  UCSR0A = _BV(U2X0);
  UBRR0 = (F_CPU / 4 / config::BAUD - 1) / 2;
  UCSR0C = _BV(UCSZ01) | _BV(UCSZ00);
  UCSR0B = _BV(RXEN0) | _BV(TXEN0) | _BV(RXCIE0);
}

int16_t board::read() { return in_tail == in_head ? -1 : inbox[in_tail++]; }

void board::write(const uint8_t* bytes, uint8_t size) {
  uint8_t head = out_head;
  if (uint8_t(head - out_tail) + size > LONGEST_QUEUE) return;
  while (size--) outbox[head++] = *bytes++;
  out_head = head;
  UCSR0B = _BV(RXEN0) | _BV(TXEN0) | _BV(RXCIE0) | _BV(UDRIE0);
}

void board::idle() {
  cli();
  // sei acts after the next instruction, so no interrupt can slip in before the sleep.
  if (!due && in_tail == in_head) asm volatile("sei\n\tsleep" ::: "memory");
  sei();
}

#endif

void board::begin() {
  start_pwm();
  for (uint8_t pin : config::BRIDGE_PWM) pinMode(pin, OUTPUT);
  start_encoders();
  start_link();
  start_analog();
  set_sleep_mode(SLEEP_MODE_IDLE);
  sleep_enable();
}

uint8_t board::reset_cause() {
  if (reset_flags & _BV(PORF)) return wire::Reset::Unknown;
  if (reset_flags & _BV(BORF)) return wire::Reset::BrownOut;
  if (reset_flags & _BV(EXTRF)) return wire::Reset::ResetPin;
  return reset_flags & _BV(WDRF) ? wire::Reset::HardwareWatchdog : wire::Reset::Unknown;
}

void board::run_watchdog(bool on) {
  if (on) wdt_enable(WDTO_15MS);
  if (!on) wdt_disable();
}

void board::feed_watchdog() { wdt_reset(); }

uint16_t board::start_steps(uint16_t microseconds) {
  const uint8_t counts = (microseconds + 2) / 4;
  start_step_timer(counts);
  return 4 * counts;
}

uint8_t board::take_step() {
  if (!due) return 0;
  cli();
  const uint8_t steps = due--;
  sei();
  return steps;
}

// These were converted during the last step.
void board::sample(int16_t readings[ANALOG_INPUTS]) {
  cli();
  readings[0] = converted[0], readings[1] = converted[1], readings[2] = converted[2];
  if (config::THERMISTOR_CHANNEL >= 0) readings[THERMISTOR_INPUT] = converted[THERMISTOR_INPUT];
  if (converting == NO_INPUT) convert(0);
  sei();
}

#endif
