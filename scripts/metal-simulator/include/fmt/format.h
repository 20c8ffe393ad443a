// Stands in for fmt.
#pragma once
#include "base.h"
