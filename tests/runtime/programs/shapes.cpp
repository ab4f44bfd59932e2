// Virtual calls, templates, an exception, a static constructor and threads.
#include <memory>
#include <stdexcept>
#include <thread>
#include <vector>

extern "C" int library_work(int number);

struct Shape {
  virtual ~Shape() = default;
  virtual int corners() const = 0;
};

template <int N> struct Polygon : Shape {
  int corners() const override { return N > 3 ? N : throw std::range_error("too few"); }
};

std::vector<std::unique_ptr<Shape>> shapes(10);

int main(int count, char **) {
  for (size_t i = 0; i < shapes.size(); i++) {
    if (i == 0) shapes[i].reset(new Polygon<3>);
    else if (i % 3 < size_t(count)) shapes[i].reset(new Polygon<4>);
    else shapes[i].reset(new Polygon<5>);
  }
  int sum = 0;
  for (auto &shape : shapes) {
    std::thread([&] {
      try {
        sum += library_work(shape->corners());
      } catch (const std::range_error &) {
        sum++;
      }
    }).join();
  }
  return sum == 0;
}
