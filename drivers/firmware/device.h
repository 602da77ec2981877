// The device as the host sees it: it answers requests, and sends its state once a tick.
#pragma once

namespace device {

void begin();
void poll();

}  // namespace device
