#pragma once

#include <stdexcept>

namespace burnish {

// A message gives the subject, the offending values and the next step.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// The user's model, samples or options are wrong.
class InputError : public Error {
 public:
  using Error::Error;
};

// The input is valid, but Burnish or this installation cannot handle it.
class Unsupported : public Error {
 public:
  using Error::Error;
};

// A runtime refused a model, crashed or hung, or the system refused an operation.
class RuntimeFailure : public Error {
 public:
  using Error::Error;
};

// A disk or a quota is full. Unlike other failures, it says nothing about a candidate.
class DiskFull : public RuntimeFailure {
 public:
  using RuntimeFailure::RuntimeFailure;
};

// A fault of ours.
class InternalError : public Error {
 public:
  using Error::Error;
};

}  // namespace burnish
