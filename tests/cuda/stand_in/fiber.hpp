// A stack on which a function can pause. swapcontext would make a system call at every switch.
#pragma once

namespace stand_in {

class Fiber {
    char* stack_top = nullptr;
    void* paused_at;

public:
    // Forgets any earlier function. `entry` must never return.
    void start(void (*entry)());

    // Runs the fiber until it calls pause().
    void resume();
    void pause();
};

}  // namespace stand_in
