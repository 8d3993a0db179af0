// Operators that work along an axis. Each sees its input as [outer, along, inner], and has a row in
// the stage for each outer position.

#include <cmath>
#include <limits>
#include <numeric>

#include "burnish/engine/ops/ops.h"
#include "burnish/engine/ops/walk.h"

namespace burnish::engine {
namespace {

// `function(from, along, inner, to)` makes a row of the result, which has those dims.
template <typename In, typename Out, typename Function>
Value along_axes(Call& call, const Value& x, size_t first, size_t end, const Dims& dims,
                 Function function) {
  const size_t outer = x.dims().count(0, first);
  const size_t along = x.dims().count(first, end);
  const size_t inner = x.dims().count(end);
  return call.stage().add(
      dtype_of<Out>(), dims, outer, {x, outer}, {}, [=](const void* from, const void*, void* to) {
        function(static_cast<const In*>(from), along, inner, static_cast<Out*>(to));
      });
}

// In the order of the axis, so that a zero there changes no bit of a sum.
template <typename T, typename Combine>
auto fold(T start, Combine combine) {
  return [=](const T* from, size_t along, size_t inner, T* __restrict to) {
    if (inner == 1) {
      *to = std::accumulate(from, from + along, start, combine);
      return;
    }
    std::fill_n(to, inner, start);
    for (size_t i = 0; i < along; ++i, from += inner) {
      for (size_t k = 0; k < inner; ++k) to[k] = combine(to[k], from[k]);
    }
  };
}

// The axis stays, with the size 1.
Value reduce_axis(Call& call, Binary op, const Value& x, size_t axis) {
  return with_number(x.dtype(), [&]<typename T>(T) {
    using Limits = std::numeric_limits<T>;
    const auto with = [&](const auto& function) {
      return along_axes<T, T>(call, x, axis, axis + 1, x.dims().with(axis, 1), function);
    };
    const T least = Limits::has_infinity ? -Limits::infinity() : Limits::min();
    const T most = Limits::has_infinity ? Limits::infinity() : Limits::max();
    if (op == Binary::max) return with(fold(least, [](T a, T b) { return greater_of(a, b); }));
    if (op == Binary::min) return with(fold(most, [](T a, T b) { return lesser_of(a, b); }));
    if constexpr (std::is_same_v<T, float>) {
      if (axis + 1 == x.rank()) {
        return with([sum = call.floats().sum](const float* from, size_t along, size_t, float* to) {
          *to = sum(from, along);
        });
      }
    }
    return with(fold(T(), [](T a, T b) { return static_cast<T>(wrapping(a) + wrapping(b)); }));
  });
}

Value divided_by(Call& call, const Value& x, size_t count) {
  const Value divisor = call.make(DType::f32, {});
  *call.data<float>(divisor) = static_cast<float>(count);
  return arithmetic(call, Binary::div, x, divisor);
}

struct Reduction {
  std::string op;
  std::vector<int64_t> listed;
  bool keeps_axes;
  bool none_means_none;

  Value operator()(Call& call, Inputs in) const {
    const Dims& dims = in[0].dims();
    const Dims axes = axes_of(call, listed, in[1]);
    const Binary combine = op == "ReduceMax"   ? Binary::max
                           : op == "ReduceMin" ? Binary::min
                                               : Binary::add;
    Value result = op == "ReduceL2" ? arithmetic(call, Binary::mul, in[0], in[0]) : in[0];
    const auto reduces = [&](size_t axis) {
      const auto names_it = [&](int64_t own) { return checked_axis(own, dims.size()) == axis; };
      return axes.empty() ? !none_means_none : std::ranges::count_if(axes, names_it) > 0;
    };
    size_t count = 1;
    // From the last axis on, which has the most rows to share.
    for (size_t axis = dims.size(); axis-- > 0;) {
      if (!reduces(axis)) continue;
      if (dims[axis] != 1) result = reduce_axis(call, combine, result, axis);
      count *= static_cast<size_t>(dims[axis]);
    }
    Dims left;
    for (size_t axis = 0; axis < dims.size(); ++axis) {
      if (!reduces(axis)) left.push_back(dims[axis]);
    }
    if (op == "ReduceMean") result = divided_by(call, result, count);
    if (op == "ReduceL2") result = square_root(call, result);
    return keeps_axes ? result : result.reshaped(left);
  }
};

Value softmax(Call& call, const Value& x, size_t axis, bool as_logarithm) {
  const Value shifted = arithmetic(call, Binary::sub, x, reduce_axis(call, Binary::max, x, axis));
  const Value weights = activated(call, Activation::exp, shifted);
  const Value sums = reduce_axis(call, Binary::add, weights, axis);
  if (!as_logarithm) return arithmetic(call, Binary::div, weights, sums);
  const auto logarithm = [](const float* from, size_t, size_t inner, float* to) {
    std::transform(from, from + inner, to, [](float sum) { return std::log(sum); });
  };
  return arithmetic(call, Binary::sub, shifted,
                    along_axes<float, float>(call, sums, axis, axis + 1, sums.dims(), logarithm));
}

}  // namespace

MaybePrepared prepare_reduction(const Setup& setup) {
  return one_output(setup.types[0],
                    Reduction{setup.node.op, setup.list("axes"), setup.integer("keepdims", 1) != 0,
                              setup.integer("noop_with_empty_axes", 0) != 0});
}

MaybePrepared prepare_arg_max(const Setup& setup) {
  if (setup.integer("select_last_index", 0) != 0) return std::nullopt;
  return one_output(DType::i64, [given = setup.integer("axis", 0),
                                 keeps = setup.integer("keepdims", 1) != 0](Call& call, Inputs in) {
    const size_t axis = checked_axis(given, in[0].rank());
    if (in[0].dims()[axis] == 0) fail("an empty axis has no greatest element.");
    Dims dims = in[0].dims().part(0, axis);
    if (keeps) dims.push_back(1);
    dims.append(in[0].dims().part(axis + 1));
    return with_number(in[0].dtype(), [&]<typename T>(T) {
      const auto find = [](const T* from, size_t along, size_t inner, int64_t* to) {
        for (size_t k = 0; k < inner; ++k, ++from) {
          size_t best = 0;
          for (size_t i = 1; i < along; ++i) best = from[i * inner] > from[best * inner] ? i : best;
          to[k] = static_cast<int64_t>(best);
        }
      };
      return along_axes<T, int64_t>(call, in[0], axis, axis + 1, dims, find);
    });
  });
}

MaybePrepared prepare_cumulative_sum(const Setup& setup) {
  if (setup.integer("exclusive", 0) != 0 || setup.integer("reverse", 0) != 0) return std::nullopt;
  return one_output(setup.types[0], [](Call& call, Inputs in) {
    const size_t axis = checked_axis(call.integer(in[1].reshaped({}), 0), in[0].rank());
    return with_number(in[0].dtype(), [&]<typename T>(T) {
      const auto add_up = [](const T* from, size_t along, size_t inner, T* to) {
        std::copy_n(from, inner, to);
        for (size_t i = inner; i < along * inner; ++i)
          to[i] = static_cast<T>(wrapping(to[i - inner]) + wrapping(from[i]));
      };
      return along_axes<T, T>(call, in[0], axis, axis + 1, in[0].dims(), add_up);
    });
  });
}

MaybePrepared prepare_softmax(const Setup& setup) {
  // Before opset 13, it works across all axes from the given one on.
  const bool flattens = setup.opset < 13;
  return one_output(DType::f32, [flattens, given = setup.integer("axis", flattens ? 1 : -1),
                                 logarithm = setup.node.op == "LogSoftmax"](Call& call, Inputs in) {
    const size_t axis = checked_axis(given, in[0].rank());
    Dims dims = in[0].dims();
    if (flattens) dims = dims.part(0, axis + 1).with(axis, static_cast<int64_t>(dims.count(axis)));
    return softmax(call, in[0].reshaped(dims), axis, logarithm).reshaped(in[0].dims());
  });
}

MaybePrepared prepare_layer_norm(const Setup& setup) {
  if (setup.integer("stash_type", 1) != 1) return std::nullopt;
  const bool are_constant = setup.constants[1] && (setup.constants[2] || !setup.node.has_input(2));
  return one_output(DType::f32, [are_constant, given = setup.integer("axis", -1),
                                 epsilon = setup.node.get<float>("epsilon", 1e-5F)](Call& call,
                                                                                    Inputs in) {
    const Dims& dims = in[0].dims();
    const size_t axis = checked_axis(given, dims.size());
    const auto is_whole = [&](const Value& own) { return !own || own.dims() == dims.part(axis); };
    const bool at_once = are_constant && is_whole(in[1]) && is_whole(in[2]);
    const float* scale = at_once ? call.data<float>(in[1]) : nullptr;
    const float* shift = at_once && in[2] ? call.data<float>(in[2]) : nullptr;
    Value result =
        along_axes<float, float>(call, in[0], axis, dims.size(), dims,
                                 [=, normalize = call.floats().normalize](
                                     const float* from, size_t along, size_t, float* to) {
                                   normalize(from, scale, shift, epsilon, to, along);
                                 });
    if (at_once) return result;
    result = arithmetic(call, Binary::mul, result, in[1]);
    return in[2] ? arithmetic(call, Binary::add, result, in[2]) : result;
  });
}

}  // namespace burnish::engine
