#include "host_compiler.hpp"

#include <cxxabi.h>
#include <dlfcn.h>
#include <unistd.h>

#include <cstdio>
#include <filesystem>
#include <fstream>
#include <set>
#include <sstream>
#include <vector>

#include "driver.hpp"

namespace stand_in {
namespace {

using Path = std::filesystem::path;

// The folder of this library. Reopening it as global lets kernels find its symbols without linking.
Path publish_own_library() {
    Dl_info self;
    dladdr(&gridDim, &self);
    dlopen(self.dli_fname, RTLD_NOW | RTLD_NOLOAD | RTLD_GLOBAL);
    return std::filesystem::canonical(self.dli_fname).parent_path();
}

std::string text_of(const Path& file) {
    std::ostringstream text;
    text << std::ifstream(file).rdbuf();
    return text.str();
}

// A file's text, followed by that of all it includes in quotes.
std::string with_includes(const std::string& name, const std::vector<Path>& folders, std::set<Path>& seen) {
    const std::string directive = "#include \"";
    for (const Path& folder : folders) {
        if (!exists(folder / name) || !seen.insert(folder / name).second) continue;
        std::string text = text_of(folder / name);
        std::istringstream lines(text);
        for (std::string line; std::getline(lines, line);) {
            if (line.rfind(directive, 0) != 0) continue;
            line.erase(0, directive.size());
            text += with_includes(line.substr(0, line.find('"')), folders, seen);
        }
        return text;
    }
    return "";
}

std::string for_shell(const std::string& word) {
    std::string quoted = " '";
    for (char letter : word) quoted += letter == '\'' ? "'\\''" : std::string(1, letter);
    return quoted + "'";
}

// Renames a whole file into place, so that a process racing with this one loads all or none.
void compile(const std::string& command, const std::string& source, const Path& library) {
    create_directories(library.parent_path());
    std::string draft = library.string() + "." + std::to_string(getpid()), log = draft + ".log";
    std::string files = " -xc++ - -o" + for_shell(draft) + " 2>" + for_shell(log);
    FILE* compiler = popen((command + files).c_str(), "w");
    require(compiler, INVALID_SOURCE, "could not start the host compiler");
    std::fputs(source.c_str(), compiler);
    bool failed = pclose(compiler);
    std::string messages = text_of(log);
    std::filesystem::remove(log);
    if (failed) throw Failure{INVALID_SOURCE, "the stand-in could not compile\n" + source + messages};
    std::filesystem::rename(draft, library);
}

}  // namespace

std::string instance_named_by(const char* symbol) {
    char* demangled = abi::__cxa_demangle(symbol, nullptr, nullptr, nullptr);
    if (!demangled) throw Failure{NOT_FOUND, std::string("the stand-in cannot demangle ") + symbol};
    std::string signature = demangled;
    std::free(demangled);
    // Only a template's signature has the return type.
    size_t start = signature.rfind("void ", 0) == 0 ? signature.find(' ') + 1 : 0, end = start;
    for (int depth = 0; end < signature.size() && (depth || signature[end] != '('); ++end)
        depth += (signature[end] == '<') - (signature[end] == '>');
    return signature.substr(start, end - start);
}

const HostKernel& compile_for_host(const std::string& instance) {
    static const Path built = publish_own_library(), checkout = built.parent_path().parent_path();
    std::vector<Path> folders = {checkout / "cuda", checkout / "ctensor/_backends"};
    if (const char* kernels = std::getenv("STAND_IN_KERNELS")) folders.insert(folders.begin(), kernels);

    size_t family = instance.find("::") + 2;
    std::string file = instance.substr(family, instance.find("::", family) - family) + ".cu";
    std::string source = "#include \"" + file + "\"\nextern \"C\" constexpr auto stand_in_kernel = " +
                         "stand_in::Wrapper<&" + instance + ">::describe();\n";
    std::string command = KERNEL_COMPILER " -shared -nostdlib -include" + for_shell(built / "prelude.hpp");
    for (const Path& folder : folders) command += " -iquote" + for_shell(folder);

    std::set<Path> seen;
    static const std::string toolchain = KERNEL_COMPILER __VERSION__ + text_of(built / "prelude.hpp");
    std::string recipe = toolchain + source + with_includes(file, folders, seen);
    Path library = built / "kernels" / (std::to_string(std::hash<std::string>()(recipe)) + ".so");
    if (!exists(library)) compile(command, source, library);
    void* loaded = dlopen(library.c_str(), RTLD_NOW);
    if (!loaded) throw Failure{INVALID_SOURCE, dlerror()};
    return *static_cast<const HostKernel*>(dlsym(loaded, "stand_in_kernel"));
}

}  // namespace stand_in
