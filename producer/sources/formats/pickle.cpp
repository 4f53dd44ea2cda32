#include "producer/sources/formats/pickle.h"

#include <boost/nowide/utf/convert.hpp>
#include <utility>

#include "common/base/fail.h"
#include "producer/sources/store/progress.h"

namespace rasterfeed {
namespace {

using Kind = PickledValue::Kind;

enum class Callable { make_array, array_from_buffer, scalar, dtype, latin1, container, dict, inert };

/// Every name that a pickle may use. An inert one is only ever an argument, as `int` is of a defaultdict.
std::optional<Callable> find_callable(std::string_view module, std::string_view name) {
  const auto among = [](std::string_view text, std::initializer_list<std::string_view> all) {
    return std::ranges::find(all, text) != all.end();
  };
  if (among(module, {"numpy.core.multiarray", "numpy._core.multiarray"})) {
    if (name == "_reconstruct") return Callable::make_array;
    if (name == "scalar") return Callable::scalar;
  }
  if (among(module, {"numpy.core.numeric", "numpy._core.numeric"}) && name == "_frombuffer") {
    return Callable::array_from_buffer;
  }
  if (module == "numpy" && name == "dtype") return Callable::dtype;
  if (module == "numpy" && name == "ndarray") return Callable::inert;
  if (module == "_codecs" && name == "encode") return Callable::latin1;
  if (module == "collections" && among(name, {"defaultdict", "OrderedDict"})) return Callable::dict;
  // Some versions of ScenarioNet save their own subclass of dict, which has no state but its items.
  if (module == "metadrive.scenario.scenario_description" && name == "ScenarioDescription") return Callable::dict;
  if (!among(module, {"builtins", "__builtin__"})) return std::nullopt;
  if (among(name, {"set", "frozenset", "list", "tuple"})) return Callable::container;
  if (name == "bytes") return Callable::latin1;
  if (name == "dict") return Callable::dict;
  return among(name, {"int", "long", "float", "bool", "str", "unicode"}) ? std::optional(Callable::inert)
                                                                         : std::nullopt;
}

// The functions below follow how NumPy pickles its types and arrays. Each checks its arguments, which come from a file.

void require_sound(bool sound, std::string_view what) {
  if (!sound) fail_input("it is a broken pickle: {}", what);
}

/// From the first argument of `numpy.dtype`, such as "f8".
PickledArray make_dtype(const PickledValue& name) {
  constexpr std::size_t longest_name = 16;
  require_sound(name.kind == Kind::text && name.bytes.size() <= longest_name, "a NumPy dtype has no name");
  if (name.bytes.starts_with('O')) return {{.name = "", .kind = 'O'}};
  ZarrField type = ZarrField::of_type("<" + std::string(name.bytes)).value_or(ZarrField{});
  const bool is_whole = std::has_single_bit(type.value_bytes) && type.value_bytes <= 8;
  const bool is_number = is_whole && (type.kind == 'f' ? type.value_bytes > 1 : type.kind == 'i' || type.kind == 'u');
  const bool is_text = type.value_bytes > 0 && (type.kind == 'U' || type.kind == 'S');
  if (name.bytes == "b1") return {{.name = "bool", .kind = 'u', .value_bytes = 1}};
  if (!is_number && !is_text) type.kind = '?';
  return {type};
}

/// A dtype's state has its byte order.
void set_dtype_state(PickledArray& dtype, const PickledValue& state) {
  require_sound(state.kind == Kind::list && state.items.size() >= 2, "a NumPy dtype has no byte order");
  dtype.element.big_endian = state.items[1]->kind == Kind::text && state.items[1]->bytes == ">";
}

/// Gives `array` its elements. `data` is bytes, or a list for an array of objects.
void fill_array(PickledValue& array, const PickledValue& shape, const PickledValue& dtype, bool column_major,
                const PickledValue& data) {
  constexpr std::size_t most_dimensions = 64;
  constexpr std::uint64_t most_elements = 1ULL << 31;
  require_sound(shape.kind == Kind::list && shape.items.size() <= most_dimensions && dtype.kind == Kind::dtype,
                "a NumPy array has no shape or dtype");
  PickledArray layout{dtype.array->element, {}, column_major};
  std::uint64_t count = 1;
  for (const PickledValue* side : shape.items) {
    require_sound(side->kind == Kind::integer && static_cast<std::uint64_t>(side->integer) <= most_elements,
                  "a NumPy array has a side that is no length");
    layout.shape.push_back(side->integer);
    count *= side->integer;
    require_sound(count <= most_elements, "a NumPy array is too large");
  }
  const char kind = layout.element.kind;
  if (kind == 'O') require_sound(data.kind == Kind::list && data.items.size() == count, "a NumPy array is cut");
  if (kind != 'O' && kind != '?') {
    require_sound(data.kind == Kind::bytes && data.bytes.size() == count * layout.element.value_bytes,
                  "a NumPy array's bytes do not fit its shape");
  }
  *array.array = std::move(layout);
  array.bytes = data.bytes;
  // The list is shared and not copied, since a file could name it for any number of arrays.
  array.items.assign(kind == 'O' ? 1 : 0, const_cast<PickledValue*>(&data));
}

/// A NumPy scalar as a plain value. `text` takes a string's characters, and must outlive the value.
PickledValue make_scalar(const PickledValue& dtype, const PickledValue& data, std::string& text) {
  constexpr std::size_t longest_text = 4096;
  require_sound(dtype.kind == Kind::dtype, "a NumPy scalar has no dtype");
  const ZarrField& element = dtype.array->element;
  if (element.kind == 'O' || element.kind == '?' || element.value_bytes > longest_text) return {};
  require_sound(data.kind == Kind::bytes && data.bytes.size() == element.value_bytes, "a NumPy scalar is cut");
  const auto* bytes = reinterpret_cast<const std::byte*>(data.bytes.data());
  if (element.kind == 'f') return {.kind = Kind::real, .real = element.real(bytes)};
  if (element.kind == 'U' || element.kind == 'S') return {.kind = Kind::text, .bytes = text = element.text(bytes)};
  return {element.name == "bool" ? Kind::boolean : Kind::integer, element.integer(bytes), element.real(bytes)};
}

}  // namespace

class Pickle::Machine {
 public:
  Machine(Pickle& pickle, std::string_view bytes, Keep keep)
      : pickle_(pickle), all_(bytes), rest_(bytes), skips_(keep == Keep::file_names) {}

  const PickledValue* run() {
    if (all_.empty()) fail_input("it is empty");
    for (std::uint64_t steps = 0;; ++steps) {
      if (steps % (1 << 20) == 0) note_progress();
      const auto opcode = number<std::uint8_t>();
      if (opcode == '.') return pop();
      if (!push_constant(opcode) && !use_stack(opcode) && !use_name(opcode)) {
        if (!all_.starts_with('\x80')) {
          fail_input("it is no pickle of protocol 2 to 5. One of protocol 0 or 1 must be saved again with a newer one");
        }
        fail_input("it is no pickle of plain data: byte {} is the opcode 0x{:02x}", place() - 1, opcode);
      }
    }
  }

 private:
  std::size_t place() const { return all_.size() - rest_.size(); }
  void require(bool sound, std::string_view what) const {
    if (!sound) fail_input("it is a broken pickle: {}, at byte {}", what, place());
  }

  std::string_view take(std::uint64_t count) {
    if (count > rest_.size()) fail_input("it is cut, or no pickle: it ends after {} bytes", all_.size());
    return std::exchange(rest_, rest_.substr(count)).substr(0, count);
  }
  template <typename Number>
  Number number() {
    Number value;
    std::memcpy(&value, take(sizeof value).data(), sizeof value);
    return value;
  }
  std::string_view line() {
    const std::string_view text = take(rest_.find('\n'));
    take(1);
    return text;
  }

  void push(PickledValue* value) {
    require(stack_.size() < most_values, "its stack is too deep");
    stack_.push_back(value);
  }
  void push(PickledValue value) {
    const bool is_root = value.kind == Kind::dict && stack_.empty();
    const bool is_name = value.kind == Kind::text && value.bytes.ends_with(".pkl");
    if (skips_ && !is_root && !is_name) return push(&skipped_);
    if (pickle_.values_.size() == most_values) fail_input("it has over {} values, which is the limit", most_values);
    push(&pickle_.values_.emplace_back(std::move(value)));
  }
  void push_integer(std::int64_t value, Kind kind = Kind::integer) { push({kind, value, static_cast<double>(value)}); }
  void push_bytes(Kind kind, std::uint64_t count) { push({.kind = kind, .bytes = take(count)}); }
  PickledValue* top() {
    require(stack_.size() > (marks_.empty() ? 0 : marks_.back()), "a value is missing");
    return stack_.back();
  }
  PickledValue* pop() {
    PickledValue* value = top();
    stack_.pop_back();
    return value;
  }
  std::vector<PickledValue*> pop_many(std::size_t count) {
    std::vector<PickledValue*> items(count);
    for (std::size_t i = count; i-- > 0;) items[i] = pop();
    return items;
  }
  std::vector<PickledValue*> pop_to_mark() {
    require(!marks_.empty(), "a mark is missing");
    std::vector<PickledValue*> items = pop_many(stack_.size() - marks_.back());
    marks_.pop_back();
    return items;
  }

  /// Bounds the memory that a small file can make us use, since one opcode can create many values.
  void spend(std::uint64_t items) {
    spent_ += items;
    if (spent_ > 8 * most_values) fail_input("it has over {} items, which is the limit", 8 * most_values);
  }
  void extend(Kind kind, const std::vector<PickledValue*>& items) {
    PickledValue& container = *top();
    if (&container == &skipped_) return;
    require(container.kind == kind && (kind != Kind::dict || items.size() % 2 == 0), "items have no container");
    spend(items.size());
    container.items.insert(container.items.end(), items.begin(), items.end());
  }
  void remember(std::uint64_t index) {
    require(index <= memo_.size(), "its memo has a gap");
    if (!skips_) spend(1);
    require(memo_.size() < 64 * most_values, "its memo is too large");
    if (index == memo_.size()) memo_.push_back(top());
    memo_[index] = top();
  }
  void recall(std::uint64_t index) {
    require(index < memo_.size(), "it recalls a value that it has not stored");
    push(memo_[index]);
  }

  /// An integer beyond 64 bits is never a value that is read, and becomes None.
  void push_long(std::string_view bytes) {
    if (bytes.size() > sizeof(std::int64_t)) return push(PickledValue{});
    std::int64_t value = !bytes.empty() && static_cast<std::int8_t>(bytes.back()) < 0 ? -1 : 0;
    std::ranges::copy(bytes, reinterpret_cast<char*>(&value));
    push_integer(value);
  }

  // Each of these three returns false if the opcode is not one of its own. The names are those of Python's pickletools.
  // clang-format off
  bool push_constant(std::uint8_t opcode) {
    switch (opcode) {
      case 'N': push(PickledValue{}); break;                                   // NONE
      case 0x88: push_integer(1, Kind::boolean); break;                        // NEWTRUE
      case 0x89: push_integer(0, Kind::boolean); break;                        // NEWFALSE
      case 'K': push_integer(number<std::uint8_t>()); break;                   // BININT1
      case 'M': push_integer(number<std::uint16_t>()); break;                  // BININT2
      case 'J': push_integer(number<std::int32_t>()); break;                   // BININT
      case 0x8a: push_long(take(number<std::uint8_t>())); break;               // LONG1
      case 0x8b: push_long(take(number<std::uint32_t>())); break;              // LONG4
      case 0x8c: push_bytes(Kind::text, number<std::uint8_t>()); break;        // SHORT_BINUNICODE
      case 'X': push_bytes(Kind::text, number<std::uint32_t>()); break;        // BINUNICODE
      case 0x8d: push_bytes(Kind::text, number<std::uint64_t>()); break;       // BINUNICODE8
      case 'C': push_bytes(Kind::bytes, number<std::uint8_t>()); break;        // SHORT_BINBYTES
      case 'B': push_bytes(Kind::bytes, number<std::uint32_t>()); break;       // BINBYTES
      case 0x8e: case 0x96: push_bytes(Kind::bytes, number<std::uint64_t>()); break;  // BINBYTES8, BYTEARRAY8
      case ']': case ')': case 0x8f: push({.kind = Kind::list}); break;        // EMPTY_LIST, EMPTY_TUPLE, EMPTY_SET
      case '}': push({.kind = Kind::dict}); break;                             // EMPTY_DICT
      case 'G':                                                                // BINFLOAT
        push({.kind = Kind::real, .real = std::bit_cast<double>(__builtin_bswap64(number<std::uint64_t>()))});
        break;
      default: return false;
    }
    return true;
  }

  bool use_stack(std::uint8_t opcode) {
    const auto push_tuple = [this](std::vector<PickledValue*> items) {
      if (!skips_) spend(items.size());
      push({.kind = Kind::list, .items = std::move(items)});
    };
    switch (opcode) {
      case 0x80: require(number<std::uint8_t>() <= 5, "its protocol is newer than 5"); break;  // PROTO
      case 0x95: number<std::uint64_t>(); break;                               // FRAME
      case '(':                                                                // MARK
        require(marks_.size() < most_values, "its stack is too deep");
        marks_.push_back(stack_.size());
        break;
      case '0': pop(); break;                                                  // POP
      case '1': pop_to_mark(); break;                                          // POP_MARK
      case 0x94: remember(memo_.size()); break;                                // MEMOIZE
      case 'q': remember(number<std::uint8_t>()); break;                       // BINPUT
      case 'r': remember(number<std::uint32_t>()); break;                      // LONG_BINPUT
      case 'h': recall(number<std::uint8_t>()); break;                         // BINGET
      case 'j': recall(number<std::uint32_t>()); break;                        // LONG_BINGET
      case 0x85: case 0x86: case 0x87: push_tuple(pop_many(opcode - 0x84)); break;  // TUPLE1 to TUPLE3
      case 't': case 0x91: push_tuple(pop_to_mark()); break;                   // TUPLE, FROZENSET
      case 'a': extend(Kind::list, pop_many(1)); break;                        // APPEND
      case 'e': case 0x90: extend(Kind::list, pop_to_mark()); break;           // APPENDS, ADDITEMS
      case 's': extend(Kind::dict, pop_many(2)); break;                        // SETITEM
      case 'u': extend(Kind::dict, pop_to_mark()); break;                      // SETITEMS
      default: return false;
    }
    return true;
  }

  bool use_name(std::uint8_t opcode) {
    switch (opcode) {
      case 'c': {                                                              // GLOBAL
        const std::string_view module = line();
        push_callable(module, line());
        break;
      }
      case 0x93: {                                                             // STACK_GLOBAL
        const auto names = pop_many(2);
        push_callable(names[0]->bytes, names[1]->bytes);
        break;
      }
      case 'R': case 0x81: {                                                   // REDUCE, NEWOBJ
        const auto parts = pop_many(2);
        call(*parts[0], *parts[1]);
        break;
      }
      case 'b': set_state(*pop()); break;                                      // BUILD
      default: return false;
    }
    return true;
  }
  // clang-format on

  void push_callable(std::string_view module, std::string_view name) {
    if (skips_) return push(&skipped_);
    const std::optional<Callable> callable = find_callable(module, name);
    if (!callable) {
      fail_input(
          "it asks for {}.{}, but only NumPy's arrays and plain containers are loaded, so that no file can run code",
          module.substr(0, 60), name.substr(0, 60));
    }
    push({.kind = Kind::callable, .integer = static_cast<std::int64_t>(*callable)});
  }

  PickledValue new_array(Kind kind, PickledArray layout) {
    spend(sizeof layout / sizeof(void*));
    return {.kind = kind, .array = &pickle_.arrays_.emplace_back(std::move(layout))};
  }

  void call(const PickledValue& callable, const PickledValue& arguments) {
    // What is skipped is never looked at, but the outermost dict may be made by a call.
    if (skips_) return push({.kind = Kind::dict});
    require(callable.kind == Kind::callable && arguments.kind == Kind::list, "it calls what is no function");
    const auto argument = [&](std::size_t i) -> const PickledValue& {
      require(i < arguments.items.size(), "a call lacks an argument");
      return *arguments.items[i];
    };
    const PickledArray unfilled{{.name = "", .kind = '?'}};
    switch (static_cast<Callable>(callable.integer)) {
      case Callable::make_array: return push(new_array(Kind::array, unfilled));
      case Callable::dtype: return push(new_array(Kind::dtype, make_dtype(argument(0))));
      case Callable::array_from_buffer:
        push(new_array(Kind::array, unfilled));
        return fill_array(*top(), argument(2), argument(1), argument(3).bytes == "F", argument(0));
      case Callable::scalar:
        spend(argument(1).bytes.size() / sizeof(void*));
        return push(make_scalar(argument(0), argument(1), pickle_.texts_.emplace_back()));
      case Callable::latin1: return push_latin1(arguments.items.empty() ? "" : argument(0).bytes);
      case Callable::container:
        push({.kind = Kind::list});
        if (!arguments.items.empty() && argument(0).kind == Kind::list) extend(Kind::list, argument(0).items);
        return;
      case Callable::dict: return push({.kind = Kind::dict});
      case Callable::inert: require(false, "it calls a type that may only be named");
    }
  }

  /// Protocol 2 has no bytes, and writes each as a character.
  void push_latin1(std::string_view utf8) {
    spend(utf8.size() / sizeof(void*));
    const auto letters = boost::nowide::utf::convert_string<char16_t>(utf8.data(), utf8.data() + utf8.size());
    push({.kind = Kind::bytes, .bytes = pickle_.texts_.emplace_back(letters.begin(), letters.end())});
  }

  void set_state(const PickledValue& state) {
    PickledValue& target = *top();
    if (skips_ || target.kind == Kind::dict) return;
    if (target.kind == Kind::dtype) return set_dtype_state(*target.array, state);
    require(target.kind == Kind::array && state.kind == Kind::list && state.items.size() == 5,
            "it sets the state of what is no NumPy array");
    const auto& items = state.items;
    fill_array(target, *items[1], *items[2], items[3]->integer != 0, *items[4]);
  }

  Pickle& pickle_;
  std::string_view all_, rest_;
  bool skips_;
  PickledValue& skipped_ = pickle_.values_.emplace_back(PickledValue{.kind = Kind::skipped});
  std::vector<PickledValue*> stack_, memo_;
  std::vector<std::size_t> marks_;  ///< Places in the stack.
  std::uint64_t spent_ = 0;
};

Pickle::Pickle(std::string_view bytes, Keep keep) : root_(Machine(*this, bytes, keep).run()) {}

}  // namespace rasterfeed
