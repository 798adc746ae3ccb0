// Shuffles and votes. They are in the driver so that no kernel spends time compiling them.
#include "device/intrinsics.hpp"

namespace stand_in {
namespace {

// `width` splits the warp into segments. A lane whose source is out of range reads itself.
int source_lane(Shuffle kind, int lane, int operand, int width) {
    int first = lane / width * width, end = first + width;
    operand &= WARP - 1;
    switch (kind) {
        case Shuffle::UP: return lane - operand >= first ? lane - operand : lane;
        case Shuffle::DOWN: return lane + operand < end ? lane + operand : lane;
        case Shuffle::XOR: return (lane ^ operand) < end ? lane ^ operand : lane;
        default: return first + operand % width;
    }
}

}  // namespace

uint64_t shuffle_bits(Shuffle kind, unsigned mask, uint64_t bits, int operand, int width) {
    Exchange exchange = meet_warp(mask, bits);
    int source = source_lane(kind, exchange.own_lane, operand, width);
    return exchange.present >> source & 1 ? exchange.values[source] : ~uint64_t(0);
}

}  // namespace stand_in

unsigned __ballot_sync(unsigned mask, int vote) {
    stand_in::Exchange exchange = stand_in::meet_warp(mask, vote != 0);
    unsigned votes = 0;
    for (int lane = 0; lane < warpSize; ++lane) votes |= unsigned(exchange.values[lane] & 1) << lane;
    return votes & exchange.present;
}
