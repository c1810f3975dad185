// NVTX's C++ interface, with ranges that an exception ends.
#include <nvtx3/nvtx3.hpp>
#include <stdexcept>

struct solver {
    static constexpr char const *name{"solver"};
};

static void iterate(int step) {
    NVTX3_FUNC_RANGE_IN(solver);
    nvtx3::scoped_range_in<solver> inner{"inner", nvtx3::payload{step}};
    if (step % 2) throw std::runtime_error("odd");
}

int main() {
    nvtx3::unique_range whole{"whole"};
    for (int step = 0; step < 100; step++) try {
            iterate(step);
        } catch (std::runtime_error const &) {
        }
}
