#pragma once

// The phrases that kernels are made of. In a phrase:
//   $ and a rule's letter is one of that rule's phrases,
//   @ is a name that no other phrase has, and $+ lets the rest of the phrase use it as a variable,
//   $v is a variable, $w is the newest one, and $? is one of the program's vendor conditions,
//   $A, $B, $C and $S are the usual indices of those arrays.
// The words in capitals are macros, which differ between OpenCL and the host.

#include <string_view>
#include <vector>

namespace soundness {

using Phrases = std::vector<std::string_view>;

struct Rule {
    /// These end the nesting.
    Phrases leaves;
    /// What real kernels do, which gives the inference something to find.
    Phrases tame;
    Phrases wild;
};

const Rule& rule_for(char letter);

} // namespace soundness
