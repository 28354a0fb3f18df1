// cpu_bench.py is the same bench in Python. With an argument, both are a test program.
#include <gpubench/bench.cuh>
#include <gpubench/test.cuh>

using gpubench::Case;
using Floats = std::vector<float>;

int run_tests(const std::string& which) {
  gpubench::Tests tests;
  if (which != "none") tests.cpu("adds", [] { gpubench::expect_equal(Floats{2}, Floats{1 + 1}); });
  if (which == "nan")
    tests.cpu("is close", [] { gpubench::expect_close(Floats{NAN}, Floats{1}, 9); });
  if (which == "nan" || which == "gpu") tests.gpu("launches", [] {});
  return tests.finish();
}

int main(int count, char** arguments) {
  if (count > 1) return run_tests(arguments[1]);
  gpubench::Bench bench("right");

  for (int batch : {1, 16})
    for (int length : {1024, 10240})
      bench.add({{"batch", batch}, {"S", length}}, [](Case& c) {
        Floats out(2);
        c.work(8, 2);
        c.expect(out, Floats{1, 2});
        c.cpu("right", [&] { out = {1, 2}; });
        c.gpu("kernel", [](cudaStream_t) {});
        c.skip("naive", "too \"long\"\n\\ größe");
      });

  bench.add({{"what", "checks"}, {"scale", 0.5}, {"id", "010"}}, [](Case& c) {
    Floats out(2);
    c.cpu("unchecked", [] {});
    c.expect(out, Floats{0.001f, 0.002f}, 0.01);
    c.cpu("close", [&] { out = {0.001f, 0.00201f}; });
    c.cpu("half done", [&] { out[0] = 0.001f; });
    c.cpu("zeros", [&] { out = {0, 0}; });
    c.cpu("infinite", [&] { out = {0.001f, INFINITY}; });
    c.cpu("short", [&] { out = {0.001f}; });
    int calls = 0;
    c.cpu("right once", [&] {
      if (!calls++) out = {0.001f, 0.002f};
    });
    c.cpu("throws", [] { throw std::runtime_error("out of luck"); });
    for (int i = 0; i < 2; ++i) c.cpu("twice", [&] { out = {0.001f, 0.002f}; });

    std::vector<int> parents(2);
    c.expect(parents, std::vector<int>{-1, -1});
    c.cpu("writes no integer", [] {});
    c.reset([&](cudaStream_t) { parents = {0, 0}; });
    c.cpu("in place", [&] { --parents[0], --parents[1]; });
  });

  bench.add({{"what", "broken"}}, [](Case&) { throw std::runtime_error("no input"); });
  bench.add({{"what", "skipped"}}, [](Case&) { throw gpubench::Skip("not today"); });
  return bench.run();
}
