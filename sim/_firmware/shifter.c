/* The sensors that answer a clock with bits: an HX711 and an AS5047, from their datasheets. */

#include "harness.h"

enum { HX711_PULSES = 25, LONGEST_PULSE = 50 * (FREQUENCY / 1000000) };

static void on_hx711_clock(avr_irq_t *irq, uint32_t high, void *data) {
  chip_t *chip = data;
  shifter_t *part = &chip->hx711;
  if (!high == !irq->value) return;
  /* A long pulse powers it down, and a 26th chooses another channel. Either lasts, to be seen. */
  part->failed |= high ? ++part->sent > HX711_PULSES : chip->avr->cycle - part->since > LONGEST_PULSE;
  part->since = chip->avr->cycle;
  const int over = part->failed || part->sent >= HX711_PULSES;
  chip_set(chip, part->data, over || (part->bits >> (24 - part->sent) & 1));
}

void chip_wire_hx711(chip_t *chip, int clock, int data) {
  chip->hx711 = (shifter_t){.data = data, .sent = HX711_PULSES};
  avr_irq_register_notify(chip->ports[clock / 8]->io.irq + clock % 8, on_hx711_clock, chip);
  chip_set(chip, data, 1);
}

void chip_load_hx711(chip_t *chip, int bits) {
  shifter_t *part = &chip->hx711;
  if (part->failed || part->sent % HX711_PULSES) return;
  part->bits = bits;
  part->sent = 0;
  chip_set(chip, part->data, 0);
}

/* Each frame answers the one before. */
static void on_as5047_select(avr_irq_t *irq, uint32_t high, void *data) {
  shifter_t *part = &((chip_t *)data)->as5047;
  if (!high == !irq->value) return;
  if (high && part->sent == 16) part->bits = part->newest;
  part->sent = high ? 17 : 0;
}

static void on_as5047_clock(avr_irq_t *irq, uint32_t high, void *data) {
  shifter_t *part = &((chip_t *)data)->as5047;
  if (!high || irq->value || part->sent > 16) return;
  ++part->sent;
  chip_set(data, part->data, part->sent <= 16 && (part->bits >> (16 - part->sent) & 1));
}

void chip_wire_as5047(chip_t *chip, int select, int clock, int data) {
  chip->as5047 = (shifter_t){.data = data, .sent = 17};
  avr_irq_register_notify(chip->ports[select / 8]->io.irq + select % 8, on_as5047_select, chip);
  avr_irq_register_notify(chip->ports[clock / 8]->io.irq + clock % 8, on_as5047_clock, chip);
}

void chip_load_as5047(chip_t *chip, int bits) { chip->as5047.newest = bits; }
