package dev.hexlift;

import android.util.Log;
import java.io.DataInputStream;
import java.io.File;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.UUID;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.zip.CRC32;
import java.util.zip.ZipEntry;
import java.util.zip.ZipFile;

/**
 * Copies out of APKs Qualcomm's libraries for one Hexagon version, all other DSP code, and the
 * libraries that LiteRT looks for in a folder.
 */
final class Unpacker {
    // Only the first group, which has no slash, becomes a file's name, so no entry can leave the
    // folder. Skels may be assets, where Google Play does not ask for 16 KiB alignment.
    private static final Pattern ENTRY =
            Pattern.compile(
                    "(?:lib/arm64-v8a|assets(?:/[^./][^/]*){0,16})/(\\w[\\w.+-]{0,127}\\.so)");
    private static final Pattern WANTED =
            Pattern.compile(
                    "lib(?:Qnn\\w+|LiteRt(?:Dispatch|CompilerPlugin)_(?:Qualcomm|Hexlift)"
                            + "|onnxruntime_providers_qnn)\\.so");
    // Others' code for one version may also serve later ones.
    private static final Pattern VERSION = Pattern.compile("lib(?:Qnn|Snpe)[A-Za-z]+?V(\\d{2,3})");
    private static final Pattern LITERT = Pattern.compile("libLiteRt(?:Dispatch|CompilerPlugin)");
    private static final int ELF_MAGIC = 0x464c457f;
    private static final int ELF_MACHINE_OFFSET = 18;
    private static final int ELF_MACHINE_HEXAGON = 164;
    private static final String LOCK = "lock";

    private static final class Library {
        final File apk;
        final ZipEntry entry;

        Library(File apk, ZipEntry entry) {
            this.apk = apk;
            this.entry = entry;
        }

        boolean isAsset() {
            return entry.getName().startsWith("assets/");
        }
    }

    private final List<File> apks;
    private final Map<String, Library> libraries = new TreeMap<>();

    /** The base APK comes first. For an unknown Hexagon version, it takes the libraries of all. */
    Unpacker(List<File> apks, int hexagonVersion) throws IOException {
        this.apks = apks;
        for (File apk : apks) {
            try (ZipFile zip = new ZipFile(apk)) {
                for (ZipEntry entry : Collections.list(zip.entries())) {
                    Matcher match = ENTRY.matcher(entry.getName());
                    if (match.matches()
                            && fits(match.group(1), hexagonVersion)
                            && (WANTED.matcher(match.group(1)).matches()
                                    || isForHexagon(zip, entry))) {
                        add(match.group(1), new Library(apk, entry));
                    }
                }
            } catch (IOException e) {
                throw new IOException("hexlift cannot read " + apk + "; install the app again", e);
            }
        }
    }

    private static boolean fits(String name, int hexagonVersion) {
        Matcher match = VERSION.matcher(name);
        return hexagonVersion == Chips.UNKNOWN
                || !match.lookingAt()
                || Integer.parseInt(match.group(1)) == hexagonVersion;
    }

    private static boolean isForHexagon(ZipFile zip, ZipEntry entry) throws IOException {
        ByteBuffer header = ByteBuffer.allocate(ELF_MACHINE_OFFSET + 2);
        if (entry.getSize() < header.capacity()) {
            return false;
        }
        try (DataInputStream in = new DataInputStream(zip.getInputStream(entry))) {
            in.readFully(header.array());
        }
        header.order(ByteOrder.LITTLE_ENDIAN);
        return header.getInt(0) == ELF_MAGIC
                && header.getShort(ELF_MACHINE_OFFSET) == ELF_MACHINE_HEXAGON;
    }

    // The copy under lib/ is the one that Android loads, and an asset may be for another system.
    private void add(String name, Library library) {
        Library known = libraries.get(name);
        if (known == null || (known.isAsset() && !library.isAsset())) {
            libraries.put(name, library);
        }
    }

    /**
     * Gives a folder that has them all: the one that Android extracted them to, or else one under
     * {@code store}. Gives null if there are none.
     */
    File provide(File extracted, File store) throws IOException {
        File folder = new File(store, nameOfInstall());
        if (libraries.isEmpty() || (hasAll(extracted) && !hasRival(extracted))) {
            // An earlier version of the app may have needed copies.
            removeTree(store);
            return libraries.isEmpty() ? null : extracted;
        }
        // Android may clear any file of the cache, so a mark of completion would not do.
        if (hasAll(folder)) {
            return folder;
        }
        store.mkdirs();
        // The system releases the lock when the file closes, or its process is killed.
        try (FileOutputStream lock = new FileOutputStream(new File(store, LOCK))) {
            lock.getChannel().lock();
            for (File other : filesIn(store)) {
                if (!other.equals(folder) && !other.getName().equals(LOCK)) {
                    removeTree(other);
                }
            }
            fill(folder, new File(store, "draft"));
        } catch (IOException e) {
            throw new IOException(
                    "hexlift cannot unpack the NPU's libraries to " + folder + ": " + e.getMessage()
                            + "; free some storage, or install the app again",
                    e);
        }
        return folder;
    }

    // Android gives each install a new path, but an app of the system keeps its own.
    private String nameOfInstall() throws IOException {
        StringBuilder facts = new StringBuilder(apks.get(0) + " " + apks.get(0).lastModified());
        for (Map.Entry<String, Library> library : libraries.entrySet()) {
            facts.append(' ').append(library.getKey()).append(library.getValue().entry.getCrc());
        }
        return UUID.nameUUIDFromBytes(facts.toString().getBytes("UTF-8")).toString();
    }

    private boolean has(File folder, String name) {
        File file = new File(folder, name);
        return file.isFile() && file.length() == libraries.get(name).entry.getSize();
    }

    private boolean hasAll(File folder) {
        for (String name : libraries.keySet()) {
            if (!has(folder, name)) {
                return false;
            }
        }
        return true;
    }

    // LiteRT takes the first that it finds in a folder, which may be for another maker's NPU.
    private boolean hasRival(File folder) {
        for (File file : filesIn(folder)) {
            String name = file.getName();
            if (LITERT.matcher(name).lookingAt() && !libraries.containsKey(name)) {
                return true;
            }
        }
        return false;
    }

    // A file gets its name only when it is whole and on the disk.
    private void fill(File folder, File draft) throws IOException {
        folder.mkdirs();
        for (String name : libraries.keySet()) {
            if (has(folder, name)) {
                continue;
            }
            try {
                copy(libraries.get(name), draft);
                // Android asks that code which an app loads be read-only.
                if (!draft.setReadOnly() || !draft.renameTo(new File(folder, name))) {
                    throw new IOException("cannot put " + name + " in place");
                }
            } finally {
                draft.delete();
            }
            Log.i("hexlift", "unpacked " + name);
        }
    }

    private static void copy(Library library, File target) throws IOException {
        CRC32 checksum = new CRC32();
        long left = library.entry.getSize();
        try (ZipFile zip = new ZipFile(library.apk);
                InputStream in = zip.getInputStream(library.entry);
                FileOutputStream out = new FileOutputStream(target)) {
            byte[] buffer = new byte[1 << 16];
            for (int count; (count = in.read(buffer)) > 0 && (left -= count) >= 0; ) {
                checksum.update(buffer, 0, count);
                out.write(buffer, 0, count);
            }
            out.getFD().sync();
        }
        if (left != 0 || checksum.getValue() != library.entry.getCrc()) {
            throw new IOException(library.entry.getName() + " is damaged in " + library.apk);
        }
    }

    private static File[] filesIn(File folder) {
        File[] files = folder.listFiles();
        return files == null ? new File[0] : files;
    }

    private static void removeTree(File file) {
        // This succeeds for a link, which is therefore never followed.
        if (!file.delete()) {
            for (File child : filesIn(file)) {
                removeTree(child);
            }
            file.delete();
        }
    }
}
