// The kernel behind `require`.
#include "table.hpp"

namespace ctensor {
namespace {

// [one bool], params [the number of the message to raise if it is false].
template <class T>
struct Require {
    static Status run(Call& call) { return *call.operands[0].as<T>() ? OK : BROKEN_REQUIREMENT; }
};

const Family requirement([](Table& table) { add_bool<Require>(table, "require"); });

}  // namespace
}  // namespace ctensor
