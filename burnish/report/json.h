#pragma once

#include "burnish/report/fields.h"
#include "burnish/report/report.h"

// The keys of a report, which docs/formats.md describes.

namespace burnish {

// The first stands for an outcome of a later version.
NLOHMANN_JSON_SERIALIZE_ENUM(Outcome, {{Outcome::untested, "untested"},
                                       {Outcome::winner, "winner"},
                                       {Outcome::lost, "lost"},
                                       {Outcome::rejected, "rejected"},
                                       {Outcome::failed, "failed"}})

void list_fields(const Fields& field, Estimate& estimate);
void list_fields(const Fields& field, Candidate& candidate);
void list_fields(const Fields& field, LayerProfile& layer);
void list_fields(const Fields& field, ProfileTotals& totals);

// All but the keys that follow from others, which are never read.
void list_report(const Fields& field, Report& report);

// As it is stored.
inline void to_json(Json& json, const Report& report) { json = report.json; }
// As read_report(), but damage is a Json::exception, or an InputError with only a clause.
void from_json(const Json& json, Report& report);

}  // namespace burnish
