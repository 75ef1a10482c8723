#include "tuner/tune/duel.hpp"

#include "tuner/tune/tables.hpp"

namespace deltatune {

std::string Duel::summary() const {
  if (!report.passed()) return fmt::format("{}: {:.400}", name_of(report.fault), report.detail);
  const auto [ratio, noise] = result();
  return fmt::format("{:+.2f}%", 100 * (ratio - 1)) +
         (noise > 0 ? fmt::format(" ± {:.2f}", 100 * noise) : "");
}

std::optional<Duel> hold_duel(ModelSession& session, const Venue& venue, const TunedChoices& holder,
                              const TunedChoices& challenger) {
  const auto& [size, sustained, more_context] = venue;
  const Trial trial{session.race_task(sustained),
                    as_subject(ModelSubject::pass(size.tokens, size.context + more_context)),
                    {as_entrant(holder), as_entrant(challenger)}};
  const Duel duel{session.run(trial, session.filing_of(ModelSubject::pass(size.tokens, size.context)))};
  if (duel.report.passed() || duel.report.culprit != 0) return duel;
  session.warn_once(fmt::format("cannot compare plans on the whole model at {} tokens ({})", label_of(size),
                                duel.summary()));
  return std::nullopt;
}

}  // namespace deltatune
