#pragma once

#include <memory>
#include <utility>

namespace deltatune {

/// The process that made an object. A forked child inherits the object's memory, but neither its threads nor
/// its CUDA context, and its locks may be held for good.
class OwningProcess {
 public:
  OwningProcess();

  [[nodiscard]] bool is_inherited() const;
  void refuse_if_inherited() const;

 private:
  int forks_;
};

/// As std::make_shared, but a forked child never runs the destructor, which could hang there.
template <class Object, class... Arguments>
std::shared_ptr<Object> make_process_local(Arguments&&... arguments) {
  const auto destroy = [process = OwningProcess()](const Object* object) {
    if (!process.is_inherited()) delete object;
  };
  return {new Object(std::forward<Arguments>(arguments)...), destroy};
}

}  // namespace deltatune
