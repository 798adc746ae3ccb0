#include "cubin.hpp"

#include <elf.h>

#include <cstring>

#include "driver.hpp"

namespace stand_in {
namespace {

// The .nv.info sections are lists of these. `cuobjdump -elf` prints them by name.
struct Attribute {
    static constexpr uint8_t WITH_WORDS = 4;
    enum : uint8_t { MAX_THREADS = 0x05, CBANK_PARAM_SIZE = 0x19, REGCOUNT = 0x2F };

    uint8_t format, kind;
    uint16_t value;  // or the size of the words that follow

    const uint32_t* words() const { return reinterpret_cast<const uint32_t*>(this + 1); }
    const Attribute* next() const { return this + 1 + (format == WITH_WORDS ? value / sizeof *this : 0); }
};

template <class T>
const T* at(const char* cubin, size_t offset) { return reinterpret_cast<const T*>(cubin + offset); }

}  // namespace

std::map<std::string, Limits> kernels_in(const char* cubin) {
    auto header = at<Elf64_Ehdr>(cubin, 0);
    bool is_cubin = !std::strncmp(cubin, ELFMAG, SELFMAG) && header->e_machine == EM_CUDA;
    require(is_cubin, INVALID_IMAGE, "not a cubin");
    auto sections = at<Elf64_Shdr>(cubin, header->e_shoff);
    const std::string prefix = ".nv.info";
    std::map<std::string, Limits> kernels;
    for (auto section = sections; section < sections + header->e_shnum; ++section) {
        std::string name = cubin + sections[header->e_shstrndx].sh_offset + section->sh_name;
        if (name.rfind(prefix, 0) != 0) continue;
        const Elf64_Shdr& symbols = sections[section->sh_link];
        auto named_by_section = [&]() -> Limits& { return kernels[name.substr(prefix.size() + 1)]; };
        auto named_by_symbol = [&](uint32_t number) -> Limits& {
            auto symbol = at<Elf64_Sym>(cubin, symbols.sh_offset) + number;
            return kernels[cubin + sections[symbols.sh_link].sh_offset + symbol->st_name];
        };
        auto end = at<Attribute>(cubin, section->sh_offset + section->sh_size);
        for (auto item = at<Attribute>(cubin, section->sh_offset); item < end; item = item->next()) {
            const uint32_t* words = item->words();
            if (item->kind == Attribute::REGCOUNT) named_by_symbol(words[0]).registers = words[1];
            if (item->kind == Attribute::MAX_THREADS)
                named_by_section().threads = words[0] * words[1] * words[2];
            if (item->kind == Attribute::CBANK_PARAM_SIZE) named_by_section().argument_size = item->value;
        }
    }
    return kernels;
}

}  // namespace stand_in
