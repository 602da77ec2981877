// One joint's spring and damper, closed in every step, and the means that the host is told.
#pragma once

#include <math.h>

#include "protocol.h"

class Spring {
 public:
  wire::Spring law = {};

  // `back_emf` is in V for each count a second. A current loop feeds it forward by itself.
  void configure(uint16_t step_us, float back_emf) {
    back_emf_ = back_emf;
    rate_ = 1e6f / step_us;
    share_ = 1 - expf(-wire::SPEED_BANDWIDTH / rate_);
    speed_ = 0;
    applied_ = current_ = 0;
  }

  // Takes the counts moved, the effort in force and the current over the step that has just ended.
  void follow(int16_t moved, int16_t applied, int16_t current) {
    speed_ += share_ * (moved * rate_ - speed_);
    applied_ += applied;
    current_ += current;
  }

  // In V or A.
  float effort(int32_t count) const {
    const int32_t stretch = uint32_t(law.target) - uint32_t(count);  // either may have wrapped
    const float wanted =
        law.feed_forward + law.stiffness * stretch + law.damping * (law.speed - speed_);
    const float bounded = wanted < law.low ? law.low : wanted > law.high ? law.high : wanted;
    return bounded + back_emf_ * speed_;
  }

  void take_means(uint16_t steps, int16_t& applied, int16_t& current) {
    applied = applied_ / steps;
    current = current_ / steps;
    applied_ = current_ = 0;
  }

 private:
  float rate_ = 0, share_ = 0, back_emf_ = 0;
  float speed_ = 0;  // counts a second
  int32_t applied_ = 0, current_ = 0;
};
