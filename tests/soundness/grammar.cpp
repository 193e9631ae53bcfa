#include "grammar.hpp"

#include <map>

namespace soundness {
namespace {

// clang-format off
Rule numbers() {
    return {{"1", "2", "3"}, {"1", "2", "2", "3", "4", "5", "7", "8"},
            {"0", "16", "31", "100", "127", "128", "250", "255", "256", "32767", "65535", "65536",
             "0x7fffffff", "0x80000000u", "0xffffffffu", "0xfffffffdu", "0x100000000L", "(-1)",
             "(-3)", "(-128)", "(-1L)", "3u", "2UL", "0x4000000000000000L"}};
}

Rule integer_types() {
    return {{"int"}, {"int", "int", "int", "uint", "size_t", "long"},
            {"char", "uchar", "short", "ushort", "uint", "long", "ulong"}};
}

Rule expressions() {
    return {
        {"$v", "$v", "$w", "$w", "$d", "$n", "k"},
        {"$v", "$w", "$n", "k", "($w + $n)", "($w * $d)", "($v % $d)", "($v & 3)", "($v / $d)"},
        {"($e + $e)", "($e + $e)", "($e - $e)", "($e - $n)", "($n - $e)", "($e * $n)", "($e * $e)",
         "($e * k)", "($e / DIVISOR($n))", "($e % DIVISOR($n))", "($e / DIVISOR($e))",
         "($e % DIVISOR($e))", "($e / $d)", "($e % $d)", "($e << $d)", "($e >> $d)",
         "($e << ($e & 7))", "($e >> ($e & 3))", "((long)$e << 32 >> 31)", "($e & $n)", "($e & ~$n)",
         "($e & $e)", "($e | $n)", "($e | $e)", "($e ^ $n)", "($e ^ $e)", "($e * 4 | $d)", "(~$e)", "(-$e)",
         "(($t)$e)", "(($t)$e)", "((uchar)($e + 250))", "((char)($e + 120))", "((ushort)($e - $d))",
         "((uint)$e - $d)", "min((int)$e, (int)$e)", "max((int)$e, (int)$e)",
         "min((uint)$e, (uint)$e)", "max((ulong)$e, (ulong)$e)", "min((char)$e, (char)$e)",
         "max((uchar)$e, (uchar)$e)", "clamp((int)$e, 0, (int)$d)", "clamp((int)$e, -2, n)",
         "clamp((uint)$e, 1u, 9u)", "abs((int)$e)", "abs((int)$v - $d)",
         "mad24((int)$e, (int)$e, (int)$e)", "mul24((int)$e, (int)$d)", "convert_int((char)$e)",
         "convert_long((uint)$e)", "convert_uchar((int)$e)", "convert_uchar_sat((int)$e)",
         "($c ? $e : $e)", "($c ? $e : $e)", "($c)", "LOAD(data + $j)", "LOAD(data + i)",
         "LOAD(data + $d)", "LOAD(rows + i + $d)", "LOAD($r)", "table[(uint)$e % 5]", "table[$d]",
         "grid[$e & 1][(uint)$e % 3]", "bytes[$e & 3]", "mirror($e, n)", "twice($e)", "steps($e)",
         "u", "big", "n", "m", "count", "shape.x", "shape.y", "get_local_id($x)", "get_group_id($x)",
         "get_local_size($x)", "get_num_groups($x)", "get_global_size($x)", "get_global_id($x)",
         "get_global_offset($x)", "get_work_dim()", "(get_group_id($x) * get_local_size($x))",
         "(x * (get_group_id(0) + get_local_size(0) - x) / 8 + 20)",
         "((int)((float)($e & 63) * 0.5f))"}};
}

Rule conditions() {
    return {
        {"$v < $n", "$w < k", "$w != $d"},
        {"i < count", "x < n", "x < n && y < m", "i > 0", "i >= $d && i < count - $d", "x + 1 < n",
         "$w < $n", "k > $d", "get_local_id(0) == 0", "(uint)(i - $d) < (uint)count"},
        {"$e < $e", "$e <= $e", "$e > $e", "$e >= $e", "$e == $e", "$e != $e", "$w == $d",
         "$w != $v", "$e < 0", "(uint)$e < (uint)$e", "(uint)($v - $d) <= $d", "($c && $c)",
         "($c || $c)", "($c && $c)", "($c || $c)", "!($c)", "(($c) & ($c))", "(($c) | ($c))",
         "(($c) ^ ($c))", "($c) == ($c)", "($c ? $c : $c)", "($e & 1)", "$v % $d == 0", "$e",
         "LOAD(rows + count + 3) < 0", "a != 0", "(float)$v < 2.5f"}};
}

/// Where a work-item's own part of an array starts.
Rule homes() {
    return {{"i"},
            {"i", "i", "i", "i", "i", "i + $d", "i * $d", "i * 4", "i * 8", "i * k", "x", "y * n + x",
             "(y + 1) * (n + 2) + x + 1", "x * m + y", "i + k", "get_group_id(0)",
             "get_group_id(0) * 2 * get_local_size(0) + get_local_id(0)", "mad24((int)y, n, (int)x)"},
            {"i / $d", "count + 40 - i", "i * 16 + 4", "i * 300 + 130", "i ^ 1", "i + 20", "i * 32 + 16",
             "i / 4 * 8 + i % 4", "(i >> 1) * 4 + (i & 1)", "(uchar)(i + 240)", "$j"}};
}

/// What an access adds to that.
Rule displacements() {
    return {{""}, {"", "", "", "", "", "", " + 1", " + $w % 2", " + $d * count"},
            {" + $e", " + $e", " + $e", " + $w", " + $w", " - $w", " + $d", " - 1", " + ($e & 3)",
             " + $e % $d", " + $w * count", " + $w * n", " + ($c)", " + k"}};
}

/// Indices that are seldom out of bounds.
Rule indices() {
    return {{"i", "$d"},
            {"i", "i + $d", "max((int)i - $d, 0)", "clamp((int)i + $d - 3, 0, count - 1)",
             "min((int)i + $d, count - 1)", "$d", "$w"},
            {"($e & 63)", "(uint)$e % 50", "abs((int)$e)", "(uchar)$e", "$e", "$e + 40", "$w",
             "clamp((int)$e, 0, 99)", "LOAD(data + i) + 2"}};
}

Rule places_to_read() {
    return {{"b + ($B)"},
            {"b + ($B$o)", "b + ($B$o)", "b + ($B + $d)", "b + ($j)", "c + ($C$o)", "data + i"},
            {"a + ($A$o)", "b + ($B + $e)", "b + ($B) + $e", "b + ($j)", "&s[$S$o].y", "&s[$S].x",
             "($c ? a : b) + ($A)", "(global uchar*)b + 4 * ($B) + $d", "$p"}};
}

/// All lead to an `int`.
Rule places_to_write() {
    return {{"a + ($A)"}, {"a + ($A$o)"},
            {"a + ($A$o)", "a + ($A + $e)", "a + ($A) + $w", "a + ($j)", "b + ($B$o)", "&s[$S$o].x",
             "($c ? a : b) + ($A$o)", "($c ? a + ($A) : a + ($j))", "(global int*)data + ($j)",
             "(global int*)((ulong)a + 4 * ($A))", "($c ? b : (global int*)(ulong)a) + ($A)",
             "(global int*)((global char*)a + 4 * ($A))", "advanced(a, $A)"}};
}

Rule atomics() {
    return {{"atomic_inc(a + ($j));"},
            {"atomic_add(a + ($j), 2);", "atomic_inc(a + LOAD(data + i) + 2);", "atomic_max(a, (int)$v);",
             "atomic_min((global uint*)a + $d, (uint)$v);", "atomic_or(a + ($j), 4);"},
            {"atomic_sub($p, 1);", "atomic_dec($p);", "atomic_min($p, (int)$e);", "atomic_and($p, 3);",
             "atomic_xor($p, 1);", "atomic_max((global uint*)($p), 3u);", "atomic_xchg($p, 1);",
             "atomic_cmpxchg($p, 1, 2);", "STORE_VOLATILE($p, 1);", "sum += LOAD_VOLATILE($p);",
             "{ global int* @[2] = {a, a}; atomic_inc(($c ? b : @[x & 1]) + ($A)); }",
             "{ int @ = USED(atomic_inc(a + $d)); STORE(b + (@ & 63), 1); }"}};
}

Rule loops() {
    return {
        {"for (int @ = 0; @ < 2; ++@) { STORE(a + ($A) + @, 1); }"},
        {"for ($t @ = 0; @ < $n; ++@) { TICK; $+ $s }",
         "for ($t @ = 0; @ < k; @++) { TICK; STORE(a + i * k + @, 1); }",
         "for (int @ = 0; @ < 4; @++) { STORE(c + i * 4 + @, sum); }",
         "for (int @ = 0; @ < $d; @++) { STORE(a + @ * count + i, sum); }",
         "for (int @ = 0; @ < m + 2; @++) { TICK; sum += LOAD(b + @ * count + i); }",
         "for (int @ = -$d; @ <= $d; @++) { if ((int)i + @ >= 0) sum += LOAD(b + i + @); }",
         "for ($t @ = i; @ < count * $d; @ += get_global_size(0)) { TICK; STORE(a + @, 1); }",
         "for (int @ = LOAD(rows + x); @ < LOAD(rows + x + 1); ++@) { TICK; $q }",
         "{ $t @e = LOAD(rows + x + 1); for ($t @ = LOAD(rows + x); @ < @e; @ += $d) { TICK; $q } }",
         "for (int @ = LOAD(rows + get_group_id(0)) + get_local_id(0); @ < LOAD(rows + get_group_id(0) + 1); @ += get_local_size(0)) { TICK; $q }"},
        {"for ($t @ = $e; @ < $e; @ += $d) { TICK; $+ $b }",
         "for ($t @ = $e; @ <= $e; @ += $e) { TICK; $+ $b }",
         "for ($t @ = $e; @ > $e; @ -= $d) { TICK; $+ $b }",
         "for ($t @ = $n; @ >= 0; --@) { TICK; $+ $b }",
         "for ($t @ = $n; @-- > 0;) { TICK; $+ $b }",
         "for ($t @ = 0; @ != $e; ++@) { TICK; $+ $b }",
         "for ($t @ = $d * 2; @ != 0; @ -= 2) { TICK; $+ $b }",
         "for (int @ = 0; @ != x; ++@) { TICK; STORE(a + (@ - x + n), 1); }",
         "for (uchar @ = 250 + $d; @ != $d; ++@) { TICK; $+ $b }",
         "for (char @ = 120 + $v; @ > 0; @ += $d) { TICK; $+ $b }",
         "for (uint @ = $v; @ < 50; @ -= $d) { TICK; $+ $b }",
         "for ($t @ = $e; @ > 0; @ >>= 1) { TICK; $+ $b }",
         "for ($t @ = $e; @ != 0; @ /= 3) { TICK; $+ $b }",
         "for ($t @ = 1; @ < $n; @ *= 2) { TICK; $+ $b }",
         "for ($t @ = 0; @ * $d + $e < $e; ++@) { TICK; $+ $b }",
         "for ($t @ = 0; @ < $n && $c; ++@) { TICK; $+ $b }",
         "for ($t @ = 0; @ < $d || @ < $e; ++@) { TICK; $+ $b }",
         "for ($t @ = 0, @b = $e; @ < @b; ++@, @b -= $e) { TICK; $+ $b }",
         "{ int @ = 0, @b = $n; do { TICK; if (@b < $d) { $+ $s } @b -= $v + 1; } while (++@ < @b + $n); }",
         "for (int @ = 0, @b = $n;; ++@, @b -= $v + 1) { TICK; if (@b < $d) { sum += LOAD(b + ($B) + @); } if (@ >= @b) break; }",
         "for (int @ = 0, @b = $e; @ != @b; ++@) { TICK; STORE(a + (@ - @b + 9), 1); }",
         "{ $t @ = $e; $+ while (@ < $e) { TICK; @ += $d; $b } $s }",
         "{ $t @ = $e; $+ do { TICK; $b } while (++@ < $e); $s }",
         "{ $t @ = 0; $+ for (;; ++@) { TICK; $s if (@ >= $e) break; $b } $s }",
         "{ $t @ = 0; $+ while (@ < $n) { TICK; if ($c) @ += 2; else ++@; $s } }",
         "{ int @ = 0; $+ for (int @b = 0; @b < $d; ++@b) for (int @c = @b; @c < $d; ++@c) { $s ++@; } }",
         "for (global int *@ = a + ($A), *@e = @ + $d; @ < @e; ++@) { STORE(@, 1); }",
         "for (global int *@ = a + ($A) + $d; @ != a + ($A);) { TICK; STORE(--@, 1); }",
         "{ global int* @p = b + ($B); for (int @ = 0; @ < $e; ++@, @p += $e) { TICK; sum += LOAD(@p); } }",
         "{ global int *@p = a, *@q = b; for (int @ = 0; @ < $d; ++@) { STORE(@p + ($A), LOAD(@q + ($A))); global int* @t = @p; @p = @q; @q = @t; } }",
         "for (int @ = LOAD(rows + x + $d); @ <= LOAD(rows + x + $d); ++@) { TICK; $q }",
         "if ($c) for (int @ = LOAD(rows + x); @ < LOAD(rows + x + 1); ++@) { TICK; $q } else { $s }",
         "{ int @ = 0; $+ if ($c) goto @in; for (; @ < $d; ++@) { $s @in:; $s } }"}};
}

Rule loop_bodies() {
    return {{"$s"}, {"$s", "sum += LOAD(b + ($B) + $w);", "STORE(a + ($A) + $w, 1);"},
            {"$s $s", "if ($c) break; $s", "if ($c) continue; $s", "$s if ($c) break;",
             "if ($c) return; $s", "sum += LOAD(b + ($B) + $w);", "STORE(a + ($A) + $w, 1);"}};
}

Rule statements() {
    return {
        {"STORE($p, sum);", "sum += LOAD($r);"},
        {"STORE($p, LOAD($r));", "STORE($p, sum);", "sum += LOAD($r) + LOAD($r);", "$l", "$l",
         "STORE(c + ($C$o), sum);", "if ($c) { $s }", "if ($c) { $s } else { $s }",
         "if (!($c)) return;", "if ($c) STORE(a + ($A), 1); else STORE(a + ($A), 2);",
         "{ STORE(&s[$S].x, 1); STORE(&s[$S].y, 2); STORE(&s[$S].z, 3); }",
         "vstore4(vload4($B, b), $A, a);", "{ $m }", "put(a, $A, sum);", "$?"},
        {"$l", "$l", "$l", "{ $t @ = $e; $+ $s $s }", "{ $t @ = $e; $+ if ($c) @ = $e; $s }",
         "{ $t @ = $e; $+ if ($c) { @ += $d; $s } else if ($c) @ = $e; $s }",
         "{ $t @ = $e; if (@ >= 0 && @ < $n) { $+ $s } }",
         "{ int @ = $A + $e; if ((uint)@ < (uint)count) STORE(a + @, 1); }",
         "{ long @ = $B + $e; if (@ >= 0 && @ < 999) sum += LOAD(b + @); }",
         "if ($c) { $s }", "if ($c) { $s } else { $s }", "if ($c) return;",
         "switch ($e) { case 0: $s break; case 1: case 3: $s case 4: $s break; default: $s }",
         "{ int @ = 0; switch ($e & 3) { case 1: @ = $e; break; case 2: return; default: @ = $d; case 0: ++@; } $+ $s }",
         "{ if ($c) goto @; $s @:; }", "{ global int* @ = $p; STORE(@, 1); sum += LOAD(@); }",
         "{ global int* @ = $p; if ($c) STORE(@, 1); sum += LOAD(@); }",
         "{ global int* @ = $p; STORE(@, LOAD(@) + 1); }",
         "{ global int* @ = 0; if ($c) @ = $p; if (@) STORE(@, 1); }",
         "{ global int* @[2] = {a, b}; STORE(@[$e & 1] + ($A), 1); }",
         "{ int @[3] = {$d, 0, $d}; @[$e & 1] = $e; sum += LOAD(b + ($B) + @[(uint)$e % 3]); }",
         "{ Record @ = LOAD(s + ($S$o)); sum += @.y; }", "STORE(s + ($S), LOAD(s + ($j)));",
         "{ Record @ = {1, 2, 3}; STORE(s + ($S$o), @); }", "STORE(&s[$S$o].z, 1);",
         "vstore3(vload3($j, b), $A, a);", "vstore2(vload2(0, b + ($B$o)), $d, $p);",
         "{ int2 @v = vload2($j, data); int @ = @v.y; keep(@); $+ $s }",
         "STORE((global short*)a + 2 * ($A) + ($e & 1), 1);", "put_if(b, $B, $e);",
         "{ int2 @v = ADD2(PAIR($e, $e), SWAP2(PAIR($e, $v))); int @ = @v.y; $+ $s }",
         "{ int2 @v = MIN2(PAIR($e, $e), (int)$e); @v.x += $d; int @ = $c ? @v.x : @v.y; $+ $s }",
         "{ int2 @v = LESS2(PAIR($e, $e), PAIR($v, $d)); int @ = @v.x - @v.y; $+ $s }",
         "{ int2 @v = PAIR($e, 0); for (int @b = 0; @b < $d; ++@b) { int @ = @v.x + @v.y; $+ $s @v = ADD2(@v, PAIR($d, $v)); } }",
         "COPY_IN(b + get_group_id(0) * 4 + $d, $d, $d);", "COPY_OUT(a + get_group_id(0) * 4, $d);",
         "STORE_HALVES(2 * ($A) + ($e & 1), a);", "STORE_PADDED_HALVES($A, a);",
         "{ shape.x += $e; $s }", "{ k = $e; $s }", "{ i += $d; $s }", "$m"}};
}

std::map<char, Rule> all_rules() {
    return {
        {'b', loop_bodies()}, {'c', conditions()}, {'e', expressions()}, {'h', homes()},
        {'j', indices()}, {'l', loops()}, {'m', atomics()}, {'n', numbers()},
        {'o', displacements()}, {'p', places_to_write()}, {'r', places_to_read()},
        {'s', statements()}, {'t', integer_types()},
        {'d', {{"1", "2", "3", "4"}, {}, {}}},
        {'x', {{"0", "0", "0", "1", "2"}, {}, {}}},
        // A row's element, whose index is the name of the phrase around it.
        {'q', {{"sum += LOAD(b + $@);", "STORE(a + $@, 1);", "STORE(c + 2 * $@ + 1, 1);"},
               {"sum += LOAD(b + $@);", "STORE(a + $@, 1);", "sum += LOAD(b + $@) * LOAD(c + $@);"},
               {"sum += LOAD(b + $@ + $e);", "if ($c) STORE(a + $@, 1);", "sum += LOAD(b + $@ + ($c));",
                "{ sum += LOAD(b + $@); if (LOAD(rows + count + 3) < 0) sum += LOAD(b); }"}}}};
}
// clang-format on

} // namespace

const Rule& rule_for(char letter) {
    static const std::map<char, Rule> rules = all_rules();
    return rules.at(letter);
}

} // namespace soundness
