tandem_executable(kernel_benchmarks kernels.cpp fma_peak.cpp)
set_source_files_properties(fma_peak.cpp PROPERTIES COMPILE_OPTIONS "-O3;-ffp-contract=fast")
target_link_libraries(kernel_benchmarks PRIVATE tandem::tandem benchmark::benchmark Threads::Threads)

tandem_executable(tuned_plans tuned_plans.cpp)
target_link_libraries(tuned_plans PRIVATE tandem::tandem)

tandem_executable(lengths lengths.cpp)
target_link_libraries(lengths PRIVATE tandem::tandem fmt::fmt)

tandem_executable(checking checking.cpp)
target_link_libraries(checking PRIVATE tandem::tandem fmt::fmt)
