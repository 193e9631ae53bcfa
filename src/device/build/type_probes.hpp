#pragma once

#include "device/build/introspection.hpp"
#include "device/build/probes.hpp"
#include "work/structs.hpp"

namespace clsched::device {

/// Learns what a program's typedefs and structs are, since drivers give only their names.
class TypeProbes {
public:
    /// Each asks less than the one before, in case the text was misread and that does not compile.
    enum class Depth : std::uint8_t { members, pointees, values };

    TypeProbes(std::span<const KernelFacts> kernels, Depth depth, Rewrite& rewrite, Probes& probes);

    /// Throws `BuildError` if the driver gives no answers.
    void resolve(const Probes& probes, std::span<KernelFacts> kernels) const;

private:
    struct Member {
        Probes::Question kind;
        Probes::Question offset;
        /// Only for an array.
        std::optional<Probes::Question> size;
    };

    struct Type {
        Probes::Question kind;
        Probes::Question size;
        std::vector<Member> members;
    };

    static Type ask_about(const std::string& name, std::span<const work::Structs::Member> members,
                          Probes& probes);
    static work::DeviceType read(const std::string& name, const Type& type, const Probes& probes);

    std::map<std::string, Type> types_;
};

} // namespace clsched::device
