// On a Pico, each encoder has a PIO state machine, and costs the processor nothing between steps.

#include "encoder.h"

#if BOARD_IS_PICO

#include <hardware/pio.h>

namespace {

constexpr uint8_t MACHINES = 4, QUEUE = 4;  // in each PIO block; words that each can hold
constexpr uint16_t NO_LATCH = 0x8000;       // as far as can be from where the count starts

// The program's labels. It fills the block's memory, and takes at most 14 cycles to go round.
// X is the count, Y the count at the index, and OSR ends with the lines as they were last seen.
enum Label : uint8_t {
  TableAt = 0, LostAt = 16, UpAt = 18, DownAt = 22, IndexAt = 23, ReportAt = 24, LatchAt = 31,
};

// In a release build, SDK 2.3.0's pio_encode_mov takes this destination for pio_exec.
uint move_to_osr(pio_src_dest source) { return pio_encode_mov(pio_pins, source) | 7 << 5; }

void load_program(PIO pio) {
  uint16_t code[32];
  uint16_t* next = code + TableAt;
  // It is entered at the old lines times four, plus the new. A is the lower bit of each.
  for (uint8_t lines = 0; lines < 16; ++lines) {
    const uint8_t moved = Encoder::phase(lines & 1, lines & 2) - Encoder::phase(lines & 4, lines & 8);
    const Label places[] = {IndexAt, UpAt, LostAt, DownAt};
    *next++ = pio_encode_jmp(places[moved & 3]);
  }
  *next++ = pio_encode_irq_set(true, 0);  // LostAt: raise this machine's flag
  *next++ = pio_encode_jmp(IndexAt);
  *next++ = pio_encode_mov_not(pio_x, pio_x);  // UpAt: PIO can only count down
  *next++ = pio_encode_jmp_x_dec(UpAt + 2);
  *next++ = pio_encode_mov_not(pio_x, pio_x);
  *next++ = pio_encode_jmp(IndexAt);
  *next++ = pio_encode_jmp_x_dec(IndexAt);  // DownAt
  *next++ = pio_encode_jmp_pin(LatchAt);    // IndexAt
  *next++ = pio_encode_in(pio_y, 16);       // ReportAt
  *next++ = pio_encode_in(pio_x, 16);
  *next++ = pio_encode_push(false, false);  // dropped if the queue is full
  *next++ = pio_encode_in(pio_osr, 2);
  *next++ = pio_encode_in(pio_pins, 2);
  *next++ = move_to_osr(pio_isr);
  *next++ = pio_encode_mov(pio_pc, pio_isr);
  *next++ = pio_encode_mov(pio_y, pio_x);  // LatchAt: it wraps to ReportAt
  pio_program_t program = {};
  program.instructions = code;
  program.length = next - code;
  program.origin = TableAt;
  pio_add_program(pio, &program);
}

INLINE PIO block_of(uint8_t slot) { return slot < MACHINES ? pio0 : pio1; }

}  // namespace

void Encoder::begin(uint8_t slot) {
  pull_up(slot_ = slot);
  const PIO pio = block_of(slot);
  const uint machine = slot % MACHINES;
  const bool indexed = config::INDEX[slot] != config::NO_PIN;
  if (machine == 0) load_program(pio);
  pio_sm_claim(pio, machine);
  pio_sm_config settings = pio_get_default_sm_config();
  sm_config_set_in_pins(&settings, config::ENCODER_A[slot]);
  sm_config_set_in_shift(&settings, false, false, 32);
  sm_config_set_jmp_pin(&settings, indexed ? config::INDEX[slot] : config::ENCODER_A[slot]);
  sm_config_set_wrap(&settings, ReportAt, LatchAt);
  pio_sm_init(pio, machine, IndexAt, &settings);
  pio_sm_put(pio, machine, latch_ = NO_LATCH);
  pio_sm_exec(pio, machine, pio_encode_pull(false, false));
  pio_sm_exec(pio, machine, pio_encode_mov(pio_y, pio_osr));
  pio_sm_exec(pio, machine, pio_encode_set(pio_x, 0));
  pio_sm_exec(pio, machine, move_to_osr(pio_pins));
  pio_sm_set_enabled(pio, machine, true);
}

// However many edges were lost since the last step, they count as one error.
void Encoder::update() {
  const PIO pio = block_of(slot_);
  const uint machine = slot_ % MACHINES;
  // The queue filled just after the last step, so the first report of the present comes after it.
  for (uint8_t stale = QUEUE; stale; --stale) (void)pio->rxf[machine];
  const uint32_t report = pio_sm_get_blocking(pio, machine);
  const uint16_t latch = report >> 16;
  advance(report, latch, latch != latch_ && config::INDEX[slot_] != config::NO_PIN);
  latch_ = latch;
  if (pio->irq & 1u << machine) {
    pio->irq = 1u << machine;
    errors = errors + 1;
  }
}

#endif
