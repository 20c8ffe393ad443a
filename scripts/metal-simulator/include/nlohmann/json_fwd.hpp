// Stands in for nlohmann_json. The shim calls nothing that takes or returns JSON.
#pragma once
namespace nlohmann {
class json;
}
