/* digit_c data/digits.onnx
 * The same as digit.cpp, in C. */
#include <stdio.h>
#include <stdlib.h>
#include <tandem/tandem.h>

static const char drawing[] =
    "..####.."
    ".....#.."
    ".....#.."
    "..#####."
    "...##..."
    "...#...."
    "...#...."
    "..##....";

static void must(tandem_status status) {
    if (status != TANDEM_OK) {
        fprintf(stderr, "%s\n", tandem_last_error());
        exit(1);
    }
}

int main(int argc, char** argv) {
    const tandem_type type = {TANDEM_F32, 4, {1, 1, 8, 8}};
    float pixels[64];
    for (int i = 0; i < 64; ++i) {
        pixels[i] = drawing[i] == '#' ? 1 : 0;
    }

    tandem_device* device;
    tandem_model* model;
    tandem_plan* plan;
    tandem_tensor* image;
    tandem_tensor* output;
    float scores[10];
    must(tandem_device_open("auto", 0, &device));
    must(tandem_model_load(argc > 1 ? argv[1] : "digits.onnx", &model));
    must(tandem_model_compile(model, device, TANDEM_PRECISION_F32, 0, &plan));
    must(tandem_tensor_create(device, &type, pixels, sizeof pixels, &image));
    must(tandem_plan_run(plan, &image, 1, &output, 1));
    must(tandem_tensor_read(output, scores, sizeof scores));
    must(tandem_plan_check(plan, &image, 1));

    int best = 0;
    for (int i = 1; i < 10; ++i) {
        best = scores[i] > scores[best] ? i : best;
    }
    printf("It is a %d, and the check passed.\n", best);

    tandem_tensor_release(output);
    tandem_tensor_release(image);
    tandem_plan_release(plan);
    tandem_model_release(model);
    tandem_device_release(device);
    return 0;
}
