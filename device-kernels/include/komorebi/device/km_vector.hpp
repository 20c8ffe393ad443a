// True f32 and f64 arithmetic on the pages of circular buffers: km::Vector, km::Span and km::each.
//
// A Tensix has none of this. The program must ask for it with `vectors`, which only a target with
// that capability accepts; such a target supplies the header below. docs/vector.md is the contract.
#pragma once

#ifndef COMPILE_FOR_TRISC
#error "km::Vector is for the compute kernel; a reader or a writer only moves pages"
#elif !defined(KM_VECTORS)
#error "km::Vector needs a program with `vectors(true)`, on a target that has Capability::Vectors"
#else
#include "komorebi/target_vector.hpp"
#endif
