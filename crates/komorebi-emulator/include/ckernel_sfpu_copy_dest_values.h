// A card's own code for copy_dest_values().
#pragma once

#include "api/compute/copy_dest_values.h"
