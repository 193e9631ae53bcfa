#include "analyser/llvm.hpp"

#include <dlfcn.h>

#include <stdexcept>
#include <string>

namespace clsched::analyser {
namespace {

constexpr unsigned spir_kernel = 76;
constexpr unsigned whole_function = ~0U;

/// No more than it takes to get SSA form. An optimiser would hide the source's conditions and
/// loops in ways that change with each version, and would exploit overflows.
constexpr const char* passes = "always-inline,function(sroa,instsimplify,sroa)";

} // namespace

Llvm::Symbol Llvm::find(const char* name, bool is_optional) const {
    void* address = dlsym(library_, name);
    if (address == nullptr && !is_optional) {
        throw std::runtime_error(std::string("its LLVM library lacks ") + name);
    }
    return {address};
}

std::string_view Llvm::name_of(Value value) const {
    std::size_t length = 0;
    const char* text = raw_name(value, &length);
    return {text, length};
}

std::vector<Value> Llvm::operands_of(Value value) const {
    std::vector<Value> operands(static_cast<std::size_t>(operand_count(value)));
    for (unsigned i = 0; i < operands.size(); ++i) {
        operands[i] = operand(value, i);
    }
    return operands;
}

std::vector<Value> Llvm::instructions_of(Block block) const {
    std::vector<Value> all;
    for (Value own = first_instruction(block); own != nullptr; own = next_instruction(own)) {
        all.push_back(own);
    }
    return all;
}

Module::Module(const Llvm& library, std::string_view bitcode)
    : llvm(library), context(llvm.create_context()) {
    Handle module = nullptr;
    if (llvm.parse_bitcode(context, llvm.create_buffer(bitcode.data(), bitcode.size(), "", 0),
                           &module) != 0) {
        throw std::runtime_error("LLVM cannot read what Clang wrote");
    }
    layout = llvm.layout_of(module);
    const auto kind = [&](std::string_view name) {
        return llvm.attribute_kind(name.data(), name.size());
    };
    for (Value own = llvm.first_function(module); own != nullptr; own = llvm.next_function(own)) {
        if (llvm.is_declaration(own) == 0) {
            llvm.remove_attribute(own, whole_function, kind("optnone"));
            llvm.remove_attribute(own, whole_function, kind("noinline"));
            llvm.add_attribute(own, whole_function,
                               llvm.create_attribute(context, kind("alwaysinline"), 0));
        }
    }
    if (llvm.run_passes(module, passes, nullptr, llvm.create_pass_options()) != nullptr) {
        throw std::runtime_error("LLVM lacks one of the passes that the analyser needs");
    }
    for (Value own = llvm.first_function(module); own != nullptr; own = llvm.next_function(own)) {
        if (llvm.is_declaration(own) == 0 && llvm.calling_convention(own) == spir_kernel) {
            kernels.push_back(own);
        }
    }
}

} // namespace clsched::analyser
