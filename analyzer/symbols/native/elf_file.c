#include "symbols/native/elf_file.h"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <gelf.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/inputs.h"

/* Opening a device can have effects, so anything but a regular file is left unopened. */
Elf *elf_file_open(const char *path, struct stat *file) {
    struct stat status;
    if (stat(path, &status) < 0 || !S_ISREG(status.st_mode) || status.st_size < (off_t)sizeof(Elf32_Ehdr))
        return NULL;
    if (file)
        *file = status;
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return NULL;
    elf_version(EV_CURRENT);
    Elf *elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
    if (elf && (elf_kind(elf) != ELF_K_ELF || elf_cntl(elf, ELF_C_FDREAD) != 0)) {
        elf_end(elf);
        elf = NULL;
    }
    close(fd);
    if (elf)
        inputs_add(path);
    return elf;
}

struct build_id elf_file_build_id(Elf *elf) {
    struct build_id id = {""};
    const void *bytes;
    ssize_t size = dwelf_elf_gnu_build_id(elf, &bytes);
    for (ssize_t i = 0; i < size && i < (ssize_t)sizeof id.hex / 2; i++)
        snprintf(id.hex + 2 * i, sizeof "ff", "%02x", ((const unsigned char *)bytes)[i]);
    return id;
}

enum elf_detail elf_file_detail(Elf *elf) {
    if (!elf)
        return ELF_ABSENT;
    enum elf_detail detail = ELF_STRIPPED;
    size_t names = SHN_UNDEF;
    elf_getshdrstrndx(elf, &names);
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section)) && gelf_getshdr(section, &header);) {
        const char *name = elf_strptr(elf, names, header.sh_name) ?: "";
        if (header.sh_type != SHT_NOBITS && (strcmp(name, ".debug_info") == 0 || strcmp(name, ".zdebug_info") == 0))
            return ELF_HAS_DWARF;
        if (header.sh_type == SHT_SYMTAB)
            detail = ELF_HAS_SYMBOLS;
    }
    return detail;
}
