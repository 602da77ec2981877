#pragma once

// For what runs in every step. Arduino builds for size, and would make each a call.
#define INLINE __attribute__((always_inline)) inline
