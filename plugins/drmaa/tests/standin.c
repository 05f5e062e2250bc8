/* A stand-in for a DRMAA library of no known system. Files in the current directory tell it what to do:
 * `state` is what drmaa_job_ps says, or minus an error number; `fault` is "crash", "once" or "hang", and a function;
 * `refusal` is the error number that drmaa_control gives. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static char directory[4096], script[4096];

static int number_in(const char *path, int otherwise) {
    FILE *file = fopen(path, "r");
    if (file && fscanf(file, "%i", &otherwise) >= 0) fclose(file);
    return otherwise;
}

static void fault(const char *function) {
    char kind[16], name[64];
    FILE *file = fopen("fault", "r");
    int here = file && fscanf(file, "%15s %63s", kind, name) == 2 && !strcmp(name, function);
    if (file) fclose(file);
    if (here && !strcmp(kind, "once")) unlink("fault");
    if (here) strcmp(kind, "hang") ? raise(SIGKILL) : pause();
}

int drmaa_init(void) { return puts("Libraries print things.") < 0; }
int drmaa_exit(void) { return 0; }
int drmaa_get_DRM_system(char *name) { return !strcpy(name, "Acme 1.0"); }
int drmaa_get_attribute_names(void) { return 0; }
int drmaa_allocate_job_template(void) { return 0; }
int drmaa_delete_job_template(void) { return 0; }

int drmaa_set_attribute(void *template, const char *name, const char *value) {
    if (!strcmp(name, "drmaa_wd")) strcpy(directory, value);
    return 0;
}

int drmaa_set_vector_attribute(void *template, const char *name, const char **values) {
    return !strcpy(script, values[1]);
}

int drmaa_run_job(char *id) {
    fault("run_job");
    FILE *file = fopen("command", "w");
    fprintf(file, "cd '%s' && bash '%s'", directory, script);
    return fclose(file) || !strcpy(id, "7.server");
}

/* A job runs as it is released, unless `state` says that it is doing something else. */
int drmaa_control(const char *id, int action) {
    fault("control");
    if (!access("refusal", F_OK)) return number_in("refusal", 1);
    if (action == 3 && access("state", F_OK)) return system("sh command; echo $? >status");
    return action == 4 ? system("echo 0x40 >state") : 0;
}

int drmaa_job_ps(const char *id, int *state) {
    fault("job_ps");
    *state = number_in("state", access("status", F_OK) ? 0x12 : 0x30);
    return *state < 0 ? -*state : 0;
}

int drmaa_wait(const char *id, char *ended, size_t size, int *status) {
    return (*status = number_in("status", -1)) < 0 ? 18 : 24;
}
int drmaa_wifsignaled(int *signaled) { return *signaled = 0; }
int drmaa_wifexited(int *exited) { return !(*exited = 1); }
int drmaa_wexitstatus(int *code, int status) { return (*code = status) < 0; }
