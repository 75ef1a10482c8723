#include "tuner/custom/job.hpp"

#include <dlfcn.h>
#include <sys/mman.h>

#include <algorithm>
#include <cmath>

#include "runtime/custom/combinations.hpp"
#include "runtime/support/hash.hpp"
#include "tuner/custom/agreement.hpp"

namespace deltatune::custom {
namespace {

/// Stores bytes, and returns JSON that says where they are.
using Keep = std::function<Json(std::string_view)>;
using Fetch = std::function<std::string_view(const Json&)>;

KernelJob::Operand operand_of(const Argument& argument, std::size_t index) {
  const auto& [kind, element, size, data, answer, compared] = argument;
  const bool is_array = kind == Parameter::Kind::pointer;
  if ((data.size() != size && !(is_array && data.empty())) || size % size_of(element) != 0) {
    throw bad_input("argument {} has {} bytes of values for a size of {}", index, data.size(), size);
  }
  if (!answer.empty() && (!is_array || answer.size() != size)) {
    throw bad_input("the answer for argument {} has {} values, and the argument {}", index,
                    answer.size() / size_of(element),
                    is_array ? std::to_string(size / size_of(element)) : "is no array");
  }
  return {kind, element, size, data, answer, compared && is_array};
}

Json json_of(const KernelJob::Code& code, const Keep& keep) {
  Json constants = Json::object();
  for (const auto& [name, bytes] : code.constants)
    constants[name] = keep({static_cast<const char*>(bytes.data), bytes.size});
  return {{"source", code.source}, {"headers", code.source.headers}, {"constants", constants}};
}

KernelJob::Code code_in(const Json& json, const Fetch& fetch) {
  KernelJob::Code code{json.at("source")};
  code.source.headers = json.at("headers").get<Headers>();
  for (const auto& [name, place] : json.at("constants").items())
    code.constants[name] = {fetch(place).data(), fetch(place).size()};
  return code;
}

Json json_of(const KernelJob& job, const Keep& keep) {
  Json json{{"device", job.device},
            {"hands_back", job.hands_back},
            {"flush_l2", job.flush_l2},
            {"code", json_of(job.code, keep)},
            {"operands", Json::array()}};
  for (const auto& [kind, element, size, data, answer, compared, result_at] : job.operands) {
    json["operands"].push_back({kind, element, size, keep(data), keep(answer), compared, result_at});
  }
  if (job.reference) json["reference"] = {json_of(job.reference->code, keep), job.reference->instance};
  if (job.tolerance) json["tolerance"] = {job.tolerance->absolute, job.tolerance->relative};
  return json;
}

std::filesystem::path worker_program() {
  Dl_info library{};
  dladdr(reinterpret_cast<void*>(&worker_program), &library);
  return std::filesystem::weakly_canonical(library.dli_fname).replace_filename("deltatune-worker");
}

}  // namespace

bool KernelJob::has_answer() const {
  return std::ranges::any_of(operands, [](const Operand& each) { return !each.answer.empty(); });
}

bool KernelJob::follows_default() const {
  return !has_answer() && !reference && !hands_back && std::ranges::any_of(operands, &Operand::compared);
}

KernelJob job_of(const Kernel& kernel, const Workload& workload, int device) {
  KernelJob job{.device = device,
                .code = {read_source(kernel), kernel.constants},
                .tolerance = workload.tolerance,
                .hands_back = workload.verify != nullptr};
  for (const Argument& argument : workload.arguments)
    job.operands.push_back(operand_of(argument, job.operands.size()));
  if (const auto& limit = job.tolerance; limit && !(limit->absolute >= 0 && limit->relative >= 0 &&
                                                    std::isfinite(limit->absolute + limit->relative))) {
    throw bad_input("the tolerance is {} and {} times the value; give numbers from 0 on", limit->absolute,
                    limit->relative);
  }
  if (job.hands_back && (job.has_answer() || workload.reference))
    throw bad_input("kernel {} has both a verify function and an answer or a reference; give one",
                    kernel.name);
  if (const auto& reference = workload.reference) {
    if (job.has_answer())
      throw bad_input("kernel {} has both an answer and a reference; give one", kernel.name);
    const Source source = read_source(*reference);
    job.reference = {{source, reference->constants},
                     instance_of(*reference, source, Combinations(*reference).default_config())};
  }
  return job;
}

std::string conditions_of(const KernelJob& job) {
  Json json = json_of(job, [](std::string_view bytes) { return blockwise_hash_of(bytes); });
  json.erase("device");
  json["code"]["source"] = {job.code.source.kernel, job.code.source.hash};
  return hash_of(dump(json));
}

// Room for the results comes first, then the arrays, a zero, and the JSON that says where they all are.
JobFile::JobFile(KernelJob job) try
    : job_(std::move(job)), file_(or_throw(memfd_create("deltatune-job", MFD_CLOEXEC))) {
  std::size_t end = 0;
  for (KernelJob::Operand& operand : job_.operands) {
    if (job_.hands_back && operand.compared) operand.result_at = std::exchange(end, end + operand.size);
  }
  or_throw(lseek(file_.number(), static_cast<off_t>(end), SEEK_SET));
  const Json json = json_of(job_, [&](std::string_view bytes) {
    file_.write(bytes);
    return Json{std::exchange(end, end + bytes.size()), bytes.size()};
  });
  file_.write('\0' + dump(json));
} catch (const std::system_error& error) {
  throw unavailable("cannot hand the arguments to the worker process: {}", error.what());
}

std::unique_ptr<Process> JobFile::start_worker() const {
  return std::make_unique<Process>(worker_program(), file_.number());
}

std::vector<std::string> JobFile::results() const {
  std::vector<std::string> all;
  for (const KernelJob::Operand& operand : job_.operands) {
    std::string& result = all.emplace_back(operand.compared ? operand.size : 0, '\0');
    for (std::size_t done = 0; done < result.size();)
      done += or_throw(pread(file_.number(), &result[done], result.size() - done, operand.result_at + done));
  }
  return all;
}

KernelJob read_job(std::string_view file) {
  const Json json = Json::parse(file.substr(file.rfind('\0') + 1));
  const Fetch fetch = [&](const Json& place) { return file.substr(place.at(0), place.at(1)); };
  KernelJob job{json.at("device"), code_in(json.at("code"), fetch)};
  for (const Json& each : json.at("operands")) {
    job.operands.push_back(
        {each.at(0), each.at(1), each.at(2), fetch(each.at(3)), fetch(each.at(4)), each.at(5), each.at(6)});
  }
  job.hands_back = json.at("hands_back");
  job.flush_l2 = json.at("flush_l2");
  if (json.contains("reference"))
    job.reference = {code_in(json["reference"].at(0), fetch), json["reference"].at(1)};
  if (json.contains("tolerance")) job.tolerance = {json["tolerance"].at(0), json["tolerance"].at(1)};
  return job;
}

void hand_back(const KernelJob::Operand& operand, std::string_view result) {
  for (std::size_t done = 0; done < result.size();)
    done += or_throw(pwrite(STDIN_FILENO, &result[done], result.size() - done, operand.result_at + done));
}

}  // namespace deltatune::custom
