// Much inlining, with exceptions through it and catches inside it.
#include <algorithm>
#include <functional>
#include <map>
#include <memory>
#include <stdexcept>
#include <vector>

struct Expression {
  virtual ~Expression() = default;
  virtual int value(const std::map<int, int> &variables) const = 0;
};

struct Variable : Expression {
  int name;
  explicit Variable(int name) : name(name) {}
  int value(const std::map<int, int> &variables) const override { return variables.at(name); }
};

struct Either : Expression {
  std::vector<std::unique_ptr<Expression>> choices;
  int value(const std::map<int, int> &variables) const override {
    for (auto &choice : choices) {
      try {
        return choice->value(variables);
      } catch (const std::out_of_range &) {
        if (choice == choices.back())
          throw;
      }
    }
    return 0;
  }
};

static std::unique_ptr<Expression> build(int depth, int &name) {
  if (depth == 0)
    return std::make_unique<Variable>(name++);
  auto either = std::make_unique<Either>();
  for (int choice = 0; choice < 2; choice++)
    either->choices.push_back(build(depth - 1, name));
  return either;
}

template <typename Action> static int or_zero(Action action) {
  try {
    return action();
  } catch (const std::exception &) {
    return 0;
  }
}

int main() {
  int names = 0;
  auto expression = build(3, names);
  std::vector<int> results;
  for (int known = 0; known < 40; known++) {
    std::map<int, int> variables = {{known, known * 7 % 11}};
    std::function<int()> evaluate = [&] { return expression->value(variables); };
    results.push_back(or_zero(evaluate) + or_zero([&] { return results.at(known % 3 * 50); }));
  }
  std::sort(results.begin(), results.end(), std::greater<>());
}
