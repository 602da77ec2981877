/* An AVR in simavr, with encoders and a host on its pins. chip.py is its only caller. */
#pragma once

#include <simavr/avr_ioport.h>
#include <simavr/avr_uart.h>
#include <simavr/sim_avr.h>

enum { FREQUENCY = 16000000, QUEUE = 1 << 16 };

typedef struct {
  uint8_t bytes[QUEUE];
  uint16_t head, tail; /* these wrap with the queue */
} queue_t;

typedef struct {
  int a, b, z; /* pins, each 8 * port + bit from port A */
  int64_t count, index;
} encoder_t;

typedef struct {
  int data; /* its pin */
  int bits, newest, sent, failed;
  avr_cycle_count_t since; /* its clock last changed */
} shifter_t;

typedef struct {
  avr_int_vector_t general, endpoint;
  uint8_t setup[8], bank[64];
  int setups, setup_left, banked;
  avr_cycle_count_t next_frame;
} usb_t;

typedef struct {
  int eight_bit; /* the PWM is on timer 2, and not on timer 1 */
  avr_io_read_t read_count; /* simavr's own, of timer 0 */
  void *count_param;
  double held[8]; /* by channel: the share of the PWM period at which it was last held */
} trigger_t;

typedef struct {
  avr_io_t io; /* first, so that simavr's reset hook can be cast to the chip */
  avr_t *avr;
  avr_ioport_t *ports[12];
  avr_uart_t *uart; /* null with native USB */
  usb_t usb;
  trigger_t trigger;
  encoder_t encoders[2];
  shifter_t hx711, as5047;
  queue_t inbox, outbox;
  avr_cycle_count_t now, stop, next_byte, asleep;
  int restarted;
} chip_t;

static inline uint16_t queued(const queue_t *queue) { return queue->head - queue->tail; }

static inline void push(queue_t *queue, uint8_t byte) {
  if (queued(queue) < QUEUE - 1) queue->bytes[queue->head++] = byte;
}

static inline uint8_t pop(queue_t *queue) {
  return queued(queue) ? queue->bytes[queue->tail++] : 0;
}

/* Takes a register over from simavr. */
static inline void hook(chip_t *chip, int address, avr_io_read_t read, avr_io_write_t write) {
  typeof(&chip->avr->io[0]) io = &chip->avr->io[AVR_DATA_TO_IO(address)];
  io->r.c = read;
  io->w.c = write;
  io->r.param = io->w.param = chip;
}

void chip_set(chip_t *chip, int pin, int level);
void trigger_attach(chip_t *chip, int eight_bit);
void usb_attach(chip_t *chip);
void usb_restart(chip_t *chip);
void usb_poll(chip_t *chip);
