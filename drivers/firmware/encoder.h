// A quadrature encoder, counted on all four edges. A leading B counts up.
#pragma once

#include "board.h"

class Encoder {
 public:
  int32_t count = 0;
  int16_t moved = 0;               // in the last step
  int32_t index = wire::NO_INDEX;  // the count at the last index pulse
  volatile uint8_t errors = 0;     // times that both lines changed at once, so an edge was lost
  bool burst = false;              // the last step's edges came too suddenly to be a motion

  // The place in the cycle, from 0 to 3.
  static INLINE uint8_t phase(bool a, bool b) {
    uint8_t place = 0;
    if (a) place = 1;
    if (b) place ^= 3;
    return place;
  }

#if BOARD_IS_PICO

  void begin(uint8_t slot);
  void update();  // brings `count` and `index` up to date

 private:
  uint8_t slot_;
  uint16_t latch_;

#else

  void begin(uint8_t slot) {
    pull_up(slot);
    phase_ = phase(a_high(), b_high());
  }

  bool a_high() const { return a_.high(); }
  bool b_high() const { return b_.high(); }

  // Called by the interrupt of either line. It works in 8 and 16 bits, for speed.
  INLINE void edge(bool a, bool b, bool has_index) {
    const uint8_t now = phase(a, b), places = (now - phase_) & 3;
    phase_ = now;
    if (places & 1) {
      edges_ = edges_ + int8_t(2 - places);
    } else if (places) {
      errors = errors + 1;
    }
    if (has_index && z_.high()) {
      latch_ = edges_;
      latched_ = true;
    }
  }

  INLINE void update() {
    noInterrupts();
    const uint16_t edges = edges_, latch = latch_;
    const bool latched = latched_;
    latched_ = false;
    interrupts();
    const int16_t before = moved;
    advance(edges, latch, latched);
    // Edges that outrun the interrupt can alias, and then look like fewer with none lost.
    burst = !BOARD_IS_GENERIC && abs(moved) - abs(before) > MOST_GAIN;
  }

 private:
  static constexpr int16_t MOST_GAIN = 26;  // edges: more than two steps bring at the rated speed
  uint8_t phase_ = 0;
  volatile uint16_t edges_ = 0, latch_ = 0;
  volatile bool latched_ = false;

#endif

  void pull_up(uint8_t slot) {
    a_.begin(config::ENCODER_A[slot], INPUT_PULLUP);
    b_.begin(config::ENCODER_B[slot], INPUT_PULLUP);
    if (config::INDEX[slot] != config::NO_PIN) z_.begin(config::INDEX[slot], INPUT_PULLUP);
    delayMicroseconds(100);  // for the pull-ups to charge a long cable
  }

  // Takes the low 16 bits of the count, and of the count at the index.
  INLINE void advance(uint16_t edges, uint16_t latch, bool latched) {
    const uint32_t before = count;  // unsigned, so that it may wrap
    if (latched) index = before + int16_t(latch - uint16_t(before));
    moved = edges - uint16_t(before);
    count = before + moved;
  }

  board::Pin a_, b_, z_;
};

extern Encoder encoders[config::ENCODERS];

#if !BOARD_IS_PICO

// The board layer calls this whenever a line changes, with the levels of both.
template <uint8_t SLOT>
INLINE void on_edge(bool a, bool b) {
  encoders[SLOT].edge(a, b, config::INDEX[SLOT] != config::NO_PIN);
}

#endif
