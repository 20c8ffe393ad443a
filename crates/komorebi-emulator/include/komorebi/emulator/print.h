// Formatting for DPRINT. It costs no modelled time.
#pragma once

#include "komorebi/emulator/context.h"

namespace km::emulator {

struct Style;

/// A value of any type that can be printed.
struct Printed {
    enum Kind { kInteger, kReal, kText, kCharacter, kObject } kind = kInteger;
    bool negative = false;
    uint64_t magnitude = 0;
    double real = 0;
    const char* text = nullptr;
    /// For an object, such as a slice of a tile, which lies at `text`.
    void (*print)(const char*, const Style&) = nullptr;

    template <typename Integer, typename = decltype(static_cast<int64_t>(Integer{}))>
    KM_RUNTIME Printed(Integer value)
        : negative(value < Integer{}),
          magnitude(negative ? -static_cast<uint64_t>(value) : static_cast<uint64_t>(value)) {}
    KM_RUNTIME Printed(float value) : kind(kReal), real(value) {}
    KM_RUNTIME Printed(double value) : kind(kReal), real(value) {}
    KM_RUNTIME Printed(char value) : kind(kCharacter), magnitude(value) {}
    KM_RUNTIME Printed(bool value) : kind(kText), text(value ? "true" : "false") {}
    KM_RUNTIME Printed(const char* value) : kind(kText), text(value ? value : "(null)") {}
    KM_RUNTIME Printed(const void* object, decltype(print) how)
        : kind(kObject), text(static_cast<const char*>(object)), print(how) {}
};

struct Style {
    char fill = ' ', align = 0, integer = 'd', real = 'g';
    bool plus = false, prefix = false, zeros = false;
    int width = 0, precision = -1;
};

KM_RUNTIME void print_repeated(char fill, int times) {
    for (; times > 0; times--) {
        KM_CALL(print, &fill, 1);
    }
}

KM_RUNTIME void print_value(const Printed& value, const Style& style) {
    if (value.kind == Printed::kObject) {
        return value.print(value.text, style);
    }
    char digits[400];  // the largest double, in full
    char lead[4];
    const char* text = digits;
    int length = 0, lead_length = 0;
    const bool character = value.kind == Printed::kCharacter || style.integer == 'c';
    const bool number = value.kind != Printed::kText && !character;
    if (number && (value.negative || __builtin_signbit(value.real) || style.plus)) {
        lead[lead_length++] = value.negative || __builtin_signbit(value.real) ? '-' : '+';
    }
    if (value.kind == Printed::kText) {
        text = value.text;
        length = __builtin_strlen(text);
    } else if (character) {
        digits[length++] = value.magnitude;
    } else if (value.kind == Printed::kReal) {
        const char* format = style.real == 'f' ? "%.*f" : style.real == 'e' ? "%.*e" : "%.*g";
        const int precision = style.precision < 0 ? 6 + (style.real == 'g') : style.precision;
        length = __builtin_snprintf(digits, sizeof digits, format, precision < 60 ? precision : 60,
                                    __builtin_fabs(value.real));
    } else {
        const char type = style.integer;
        const uint32_t base = type == 'b' ? 2 : type == 'o' ? 8 : type == 'd' ? 10 : 16;
        if (style.prefix && base != 10) {
            lead[lead_length++] = '0';
            lead[lead_length] = type;
            lead_length += base != 8;
        }
        char* end = digits + sizeof digits;
        for (uint64_t left = value.magnitude; left != 0 || length == 0; left /= base) {
            end[-++length] = (type == 'X' ? "0123456789ABCDEF" : "0123456789abcdef")[left % base];
        }
        text = end - length;
    }
    const int room = style.width - lead_length - length;
    const char align = style.align ? style.align : !number ? '<' : style.zeros ? '0' : '>';
    const int before = align == '>' ? room : align == '^' ? room / 2 : 0;
    print_repeated(style.fill, before);
    KM_CALL(print, lead, lead_length);
    print_repeated('0', align == '0' ? room : 0);
    KM_CALL(print, text, length);
    print_repeated(style.fill, align == '0' ? 0 : room - before);
}

KM_RUNTIME int parse_number(const char*& at) {
    int number = 0;
    for (; *at >= '0' && *at <= '9'; at++) {
        number = number < 1000 ? number * 10 + (*at - '0') : number;
    }
    return number;
}

/// Reads what follows a field's colon.
KM_RUNTIME Style parse_style(const char*& at) {
    Style style;
    const auto aligns = [](char c) KM_LAMBDA { return c == '<' || c == '>' || c == '^'; };
    const auto take = [&](char c) KM_LAMBDA { return *at == c && ++at; };
    if (*at != 0 && *at != '}' && aligns(at[1])) {
        style.fill = *at++;
    }
    style.align = aligns(*at) ? *at++ : 0;
    style.plus = take('+'), style.prefix = take('#'), style.zeros = take('0');
    style.width = parse_number(at);
    style.precision = take('.') ? parse_number(at) : -1;
    if (*at != 0 && __builtin_strchr("bcdoxX", *at)) {
        style.integer = *at++;
    } else if (*at != 0 && __builtin_strchr("efg", *at)) {
        style.real = *at++;
    }
    return style;
}

/// A field that cannot be read, or that has no value, is printed as it stands.
KM_RUNTIME void print_format(const char* at, const Printed* values, uint32_t count) {
    for (uint32_t next = 0; *at != 0;) {
        const char* end = at + 1;
        if ((*at == '{' || *at == '}') && at[1] == *at) {
            end++;
        } else if (*at == '{') {
            const uint32_t index = *end >= '0' && *end <= '9' ? parse_number(end) : next++;
            const Style style = *end == ':' ? parse_style(++end) : Style();
            if (*end == '}' && index < count) {
                print_value(values[index], style);
                at = end + 1;
                continue;
            }
            end = at + 1;
        }
        KM_CALL(print, at, 1);
        at = end;
    }
}

}  // namespace km::emulator
