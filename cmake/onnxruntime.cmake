# Sets TANDEM_ORT_HEADERS to the folder of ONNX Runtime's headers, if they can be had. Its wheel has
# none, so they come from the system, from conda-forge where there is micromamba, or from its repository.
set(ort_version 1.24.2)
set(ort_headers
    c_api=9ed0d7054a4e74249467365b25b415d36f51a44a6349e2a994a1812e4723d1e2
    cxx_api=5eb8809db561261210ffcafcf9823873f0603fd799542797b6b728bb3f75e5f6
    cxx_inline=022f4559009a35b157bc05a1aae9a59a2603a17e535d9410a49d0f9187f18039
    ep_c_api=e94ac3490697bdb107844fa9d403952ee7136134132a057eae5c1207b57ce352
    float16=88b242845d25981633a0bbd1c148e273cf8bfb016ea3f57c4af41a06530f72b0)
set(ort_subfolder include/onnxruntime/core/session)

# Sets `result` if a folder has the pinned headers, once those that it lacks have been downloaded.
function(tandem_pinned_ort_headers folder result)
    foreach(entry IN LISTS ort_headers)
        string(REGEX MATCH "(.*)=(.*)" entry ${entry})
        set(file onnxruntime_${CMAKE_MATCH_1}.h)
        if(NOT EXISTS ${folder}/${file})
            file(DOWNLOAD https://raw.githubusercontent.com/microsoft/onnxruntime/v${ort_version}/${ort_subfolder}/${file}
                ${folder}/${file} INACTIVITY_TIMEOUT 30 TLS_VERIFY ON STATUS ignored)
        endif()
        set(sha256 "")
        if(EXISTS ${folder}/${file})
            file(SHA256 ${folder}/${file} sha256)
        endif()
        if(NOT sha256 STREQUAL CMAKE_MATCH_2)
            file(REMOVE ${folder}/${file})
            return()
        endif()
    endforeach()
    set(${result} ${folder} CACHE PATH "The folder of ONNX Runtime's headers" FORCE)
endfunction()

# This header is new in 1.24.
find_path(TANDEM_ORT_HEADERS onnxruntime_env_config_keys.h PATH_SUFFIXES onnxruntime onnxruntime/core/session
    DOC "The folder of ONNX Runtime's headers")
if(NOT TANDEM_ORT_HEADERS)
    set(prefix ${PROJECT_BINARY_DIR}/_deps/onnxruntime)
    find_program(TANDEM_MICROMAMBA micromamba)
    if(TANDEM_MICROMAMBA AND NOT EXISTS ${prefix})
        execute_process(COMMAND ${TANDEM_MICROMAMBA} create --yes --quiet --no-deps --prefix ${prefix}
            --override-channels --channel conda-forge "onnxruntime-cpp=${ort_version}=*_cpu" OUTPUT_QUIET)
    endif()
    tandem_pinned_ort_headers(${prefix}/${ort_subfolder} TANDEM_ORT_HEADERS)
endif()
