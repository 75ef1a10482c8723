#include "tuner/tune/duel.hpp"

#include "tuner/tune/tables.hpp"

namespace deltatune {

std::string Duel::summary() const {
  if (!report.passed()) return fmt::format("{}: {:.400}", name_of(report.fault), report.detail);
  return fmt::format("{:+.2f}% ± {:.2f}", 100 * (result().ratio - 1), 100 * result().noise);
}

std::optional<Duel> hold_duel(ModelSession& session, const PassSize& size, const TunedChoices& holder,
                              const TunedChoices& challenger, int more_context) {
  const Trial trial{session.race_task(size.tokens >= sustained_tokens),
                    as_subject(ModelSubject::pass(size.tokens, size.context + more_context)),
                    {as_entrant(holder), as_entrant(challenger)}};
  const Duel duel{session.run(trial, session.filing_of(ModelSubject::pass(size.tokens, size.context)))};
  if (duel.report.passed() || duel.report.culprit != 0) return duel;
  session.warn_once(fmt::format("cannot compare plans on the whole model at {} tokens ({})", label_of(size),
                                duel.summary()));
  return std::nullopt;
}

}  // namespace deltatune
