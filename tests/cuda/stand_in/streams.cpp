// Streams and events. Work is done when its call returns, so there is never anything to wait for.
#include "streams.hpp"

#include <chrono>
#include <cstdint>
#include <optional>
#include <set>

#include "driver.hpp"

namespace stand_in {

struct Stream {
    int device;
};

namespace {

using Clock = std::chrono::steady_clock;

constexpr unsigned DISABLE_TIMING = 2;

struct Event {
    int device;
    bool timed;
    std::optional<Clock::time_point> recorded;
};

auto& streams = *new std::set<Stream*>;
auto& events = *new std::set<Event*>;

// The null, legacy and per-thread streams.
bool is_default(Stream* stream) { return reinterpret_cast<uintptr_t>(stream) <= 2; }

int device_of(Stream* stream) {
    if (is_default(stream)) return current_device();
    require(streams.count(stream), INVALID_HANDLE, "no such stream");
    return stream->device;
}

Event& checked(Event* event) {
    require(events.count(event), INVALID_HANDLE, "no such event");
    return *event;
}

}  // namespace

void require_usable(Stream* stream) {
    require(device_of(stream) == current_device(), INVALID_HANDLE, "the stream is another device's");
}

extern "C" {

Result cuStreamCreate(Stream** stream, unsigned) {
    return driver_call([&] { streams.insert(*stream = new Stream{current_device()}); });
}

Result cuStreamDestroy_v2(Stream* stream) {
    return driver_call([&] {
        require(streams.erase(stream), INVALID_HANDLE, "no such stream");
        delete stream;
    });
}

Result cuStreamSynchronize(Stream* stream) {
    return driver_call([&] { device_of(stream); });
}

Result cuStreamQuery(Stream* stream) { return cuStreamSynchronize(stream); }

Result cuStreamWaitEvent(Stream* stream, Event* event, unsigned) {
    return driver_call([&] {
        device_of(stream);
        checked(event);
    });
}

Result cuEventCreate(Event** event, unsigned flags) {
    return driver_call([&] {
        events.insert(*event = new Event{current_device(), !(flags & DISABLE_TIMING), std::nullopt});
    });
}

Result cuEventDestroy_v2(Event* event) {
    return driver_call([&] {
        require(events.erase(event), INVALID_HANDLE, "no such event");
        delete event;
    });
}

Result cuEventRecord(Event* event, Stream* stream) {
    return driver_call([&] {
        require(checked(event).device == device_of(stream), INVALID_HANDLE, "the event is another device's");
        event->recorded = Clock::now();
    });
}

Result cuEventSynchronize(Event* event) {
    return driver_call([&] { checked(event); });
}

Result cuEventQuery(Event* event) { return cuEventSynchronize(event); }

Result cuEventElapsedTime_v2(float* milliseconds, Event* start, Event* end) {
    return driver_call([&] {
        require(checked(start).recorded && checked(end).recorded, INVALID_HANDLE, "an event is unrecorded");
        require(start->timed && end->timed, INVALID_HANDLE, "an event was created without timing");
        require(start->device == end->device, INVALID_HANDLE, "the events are on different devices");
        *milliseconds = std::chrono::duration<float, std::milli>(*end->recorded - *start->recorded).count();
    });
}

}  // extern "C"
}  // namespace stand_in
