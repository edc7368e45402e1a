package dev.hexlift;

import android.util.Log;
import java.io.File;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.InputStream;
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

/** Copies Qualcomm's libraries for one Hexagon version out of an app's APKs. */
final class Unpacker {
    // Only the first group, which has no slash, becomes a file's name, so no entry can leave the
    // folder. Skels may be assets, where Google Play does not ask for 16 KiB alignment.
    private static final Pattern ENTRY =
            Pattern.compile(
                    "(?:lib/arm64-v8a|assets(?:/[^./][^/]*){0,16})/"
                            + "(lib(?:Qnn\\w{1,64}|LiteRt(?:Dispatch|CompilerPlugin)_Qualcomm"
                            + "|onnxruntime_providers_qnn)\\.so)");
    private static final Pattern VERSION = Pattern.compile("libQnn[A-Za-z]+?V(\\d{2,3})");
    private static final String LOCK = "lock";

    private static final class Library {
        final File apk;
        final ZipEntry entry;

        Library(File apk, ZipEntry entry) {
            this.apk = apk;
            this.entry = entry;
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
                            && !libraries.containsKey(match.group(1))) {
                        libraries.put(match.group(1), new Library(apk, entry));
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

    /**
     * Gives a folder that has them all: the one that Android extracted them to, or else one under
     * {@code store}. Gives null if there are none.
     */
    File provide(File extracted, File store) throws IOException {
        File folder = new File(store, nameOfInstall());
        if (libraries.isEmpty() || hasAll(extracted)) {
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
