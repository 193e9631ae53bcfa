#pragma once

// The part of LLVM's C interface that the analyser uses. That interface is stable, so it is bound
// by name when the program runs: one build then serves whichever Clang a machine has, and needs
// none of LLVM's headers.

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <string_view>
#include <utility>
#include <vector>

namespace clsched::analyser {

using Value = struct OpaqueValue*;
using Type = struct OpaqueType*;
using Block = struct OpaqueBlock*;
/// A context, a module, or any other object that is only passed on.
using Handle = struct OpaqueHandle*;

enum class Opcode : int {
    none = 0,
    add = 8,
    sub = 10,
    mul = 12,
    udiv = 14,
    sdiv = 15,
    urem = 17,
    srem = 18,
    shl = 20,
    lshr = 21,
    ashr = 22,
    bit_and = 23,
    bit_or = 24,
    bit_xor = 25,
    load = 27,
    store = 28,
    element_pointer = 29,
    trunc = 30,
    zext = 31,
    sext = 32,
    real_to_unsigned = 33,
    real_to_signed = 34,
    bit_cast = 41,
    icmp = 42,
    fcmp = 43,
    phi = 44,
    call = 45,
    select = 46,
    extract_element = 50,
    insert_element = 51,
    shuffle = 52,
    compare_exchange = 56,
    atomic_update = 57,
    space_cast = 60,
    freeze = 68,
};

enum class TypeKind : int { integer = 8, record = 10, array = 11, pointer = 12, vector = 13 };
enum class Predicate : int { eq = 32, ne, ugt, uge, ult, ule, sgt, sge, slt, sle };
/// SPIR's.
enum class Space : unsigned { own, global, constant, local, generic };

class Llvm {
    struct Symbol {
        void* address;

        template <class Function>
        operator Function*() const {
            return reinterpret_cast<Function*>(address);
        }
    };

    /// Throws unless it is there or `is_optional`.
    Symbol find(const char* name, bool is_optional = false) const;

    void* library_;

public:
    explicit Llvm(void* library) : library_(library) {}

    Handle (*create_context)() = find("LLVMContextCreate");
    Handle (*create_buffer)(const char*, std::size_t, const char*,
                            int) = find("LLVMCreateMemoryBufferWithMemoryRange");
    int (*parse_bitcode)(Handle, Handle, Handle*) = find("LLVMParseBitcodeInContext2");
    Handle (*create_pass_options)() = find("LLVMCreatePassBuilderOptions");
    Handle (*run_passes)(Handle, const char*, Handle, Handle) = find("LLVMRunPasses");
    Handle (*layout_of)(Handle) = find("LLVMGetModuleDataLayout");

    Value (*first_function)(Handle) = find("LLVMGetFirstFunction");
    Value (*next_function)(Value) = find("LLVMGetNextFunction");
    int (*is_declaration)(Value) = find("LLVMIsDeclaration");
    unsigned (*calling_convention)(Value) = find("LLVMGetFunctionCallConv");
    unsigned (*parameter_count)(Value) = find("LLVMCountParams");
    Value (*parameter)(Value, unsigned) = find("LLVMGetParam");
    Block (*entry_block)(Value) = find("LLVMGetEntryBasicBlock");

    unsigned (*attribute_kind)(const char*, std::size_t) = find("LLVMGetEnumAttributeKindForName");
    Handle (*create_attribute)(Handle, unsigned, std::uint64_t) = find("LLVMCreateEnumAttribute");
    void (*add_attribute)(Value, unsigned, Handle) = find("LLVMAddAttributeAtIndex");
    void (*remove_attribute)(Value, unsigned, unsigned) = find("LLVMRemoveEnumAttributeAtIndex");
    Handle (*attribute)(Value, unsigned, unsigned) = find("LLVMGetEnumAttributeAtIndex");
    Type (*type_in_attribute)(Handle) = find("LLVMGetTypeAttributeValue");

    unsigned (*metadata_kind)(Handle, const char*, unsigned) = find("LLVMGetMDKindIDInContext");
    Handle (*all_metadata)(Value, std::size_t*) = find("LLVMGlobalCopyAllMetadata");
    unsigned (*kind_of_entry)(Handle, unsigned) = find("LLVMValueMetadataEntriesGetKind");
    Handle (*entry)(Handle, unsigned) = find("LLVMValueMetadataEntriesGetMetadata");
    Value (*metadata_as_value)(Handle, Handle) = find("LLVMMetadataAsValue");
    const char* (*metadata_text)(Value, unsigned*) = find("LLVMGetMDString");
    unsigned (*line_of)(Value) = find("LLVMGetDebugLocLine");
    const char* (*file_of)(Value, unsigned*) = find("LLVMGetDebugLocFilename");

    Value (*first_instruction)(Block) = find("LLVMGetFirstInstruction");
    Value (*next_instruction)(Value) = find("LLVMGetNextInstruction");
    Value (*terminator)(Block) = find("LLVMGetBasicBlockTerminator");
    unsigned (*successor_count)(Value) = find("LLVMGetNumSuccessors");
    Block (*successor)(Value, unsigned) = find("LLVMGetSuccessor");
    Value (*condition)(Value) = find("LLVMGetCondition");
    /// Before LLVM 22, a switch's cases are among its operands.
    Value (*case_value)(Value, unsigned) = find("LLVMGetSwitchCaseValue", true);
    Block (*block_of)(Value) = find("LLVMGetInstructionParent");

    Opcode (*opcode)(Value) = find("LLVMGetInstructionOpcode");
    const char* (*raw_name)(Value, std::size_t*) = find("LLVMGetValueName2");
    int (*operand_count)(Value) = find("LLVMGetNumOperands");
    Value (*operand)(Value, unsigned) = find("LLVMGetOperand");
    Handle (*first_use)(Value) = find("LLVMGetFirstUse");
    Handle (*next_use)(Handle) = find("LLVMGetNextUse");
    Value (*user)(Handle) = find("LLVMGetUser");
    Block (*incoming_block)(Value, unsigned) = find("LLVMGetIncomingBlock");
    Predicate (*predicate)(Value) = find("LLVMGetICmpPredicate");
    Value (*callee)(Value) = find("LLVMGetCalledValue");
    int (*is_volatile)(Value) = find("LLVMGetVolatile");
    int (*ordering)(Value) = find("LLVMGetOrdering");
    int (*mask_value)(Value, unsigned) = find("LLVMGetMaskValue");
    Type (*indexed_type)(Value) = find("LLVMGetGEPSourceElementType");

    Value (*as_instruction)(Value) = find("LLVMIsAInstruction");
    Value (*as_switch)(Value) = find("LLVMIsASwitchInst");
    Value (*as_function)(Value) = find("LLVMIsAFunction");
    Value (*as_variable)(Value) = find("LLVMIsAGlobalVariable");
    Value (*as_constant)(Value) = find("LLVMIsAConstant");
    Value (*as_integer)(Value) = find("LLVMIsAConstantInt");
    Value (*as_null_pointer)(Value) = find("LLVMIsAConstantPointerNull");
    long long (*integer_value)(Value) = find("LLVMConstIntGetSExtValue");
    Value (*constant_element)(Value, unsigned) = find("LLVMGetAggregateElement");
    int (*is_read_only)(Value) = find("LLVMIsGlobalConstant");
    Value (*initializer)(Value) = find("LLVMGetInitializer");

    Type (*type_of)(Value) = find("LLVMTypeOf");
    TypeKind (*kind_of)(Type) = find("LLVMGetTypeKind");
    unsigned (*integer_bits)(Type) = find("LLVMGetIntTypeWidth");
    Space (*space_of)(Type) = find("LLVMGetPointerAddressSpace");
    Type (*element_type)(Type) = find("LLVMGetElementType");
    unsigned (*vector_size)(Type) = find("LLVMGetVectorSize");
    unsigned (*member_count)(Type) = find("LLVMCountStructElementTypes");
    Type (*member_type)(Type, unsigned) = find("LLVMStructGetTypeAtIndex");
    unsigned long long (*size_of)(Handle, Type) = find("LLVMABISizeOfType");
    unsigned long long (*offset_of)(Handle, Type, unsigned) = find("LLVMOffsetOfElement");

    [[nodiscard]] std::string_view name_of(Value value) const;
    [[nodiscard]] std::vector<Value> operands_of(Value value) const;
    [[nodiscard]] std::vector<Value> instructions_of(Block block) const;
    [[nodiscard]] bool is(Value value, TypeKind kind) const {
        return kind_of(type_of(value)) == kind;
    }
};

/// A compiled program, whose kernels have all their helper functions inlined.
struct Module {
    /// `bitcode` must outlive it. Throws `std::runtime_error`.
    Module(const Llvm& library, std::string_view bitcode);

    [[nodiscard]] std::int64_t size_of(Type type) const {
        return static_cast<std::int64_t>(llvm.size_of(layout, type));
    }

    const Llvm& llvm;
    Handle context = nullptr;
    Handle layout = nullptr;
    std::vector<Value> kernels;
};

} // namespace clsched::analyser
