// Copy, fill, convert and axpy, from a tensor X to a tensor Y of the same shape and layout.
//
// These ops do not depend on an element's position. So a page is cut into pieces of at most 1,024
// elements, and compute treats each piece as a tile, even if it is part of a row.
//
// The program fixes only the formats. Each command has `sizes`, whose words `Size` names.
#pragma once

#include "komorebi/device/km_args.hpp"

enum Size : uint32_t {
    kPieces,
    kPiecesInPage,
    kTilesInRow,
    kLastColumns,  // those of a row's last tile that must not be cleared
    kXPage,        // the bytes of a page of X, of a piece, and the bits of an element
    kXPiece,
    kXBits,
    kYPage,
    kYPiece,
    kYBits,
    kSizes,
};

constexpr uint32_t kHandlerCopy = 1;
struct CopyArgs {
    km::In x;
    km::Out y;
    uint32_t sizes[kSizes];
};

/// For f32 and bf16. The value is rounded to the nearest, and ties to even.
constexpr uint32_t kHandlerFill = 2;
struct FillArgs {
    km::Out y;
    float value;
    uint32_t sizes[kSizes];
};

constexpr uint32_t kHandlerConvert = 3;
struct ConvertArgs {
    km::In x;
    km::Out y;
    uint32_t sizes[kSizes];
};

constexpr uint32_t kHandlerAxpy = 4;
struct AxpyArgs {
    km::In x;
    km::InOut y;
    float alpha;
    uint32_t sizes[kSizes];
};

/// For any format. A piece is `exponent_bytes` of `exponents`, and then `even` and `odd` in turns.
constexpr uint32_t kHandlerFillWords = 5;
struct FillWordsArgs {
    km::Out y;
    uint32_t exponent_bytes, exponents, even, odd;
    uint32_t sizes[kSizes];
};

constexpr uint32_t kX = 0;
constexpr uint32_t kOldY = 1;
constexpr uint32_t kThrough = 2;  // from the reader straight to the writer
constexpr uint32_t kY = 16;
