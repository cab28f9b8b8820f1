package peers;

import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Comparator;

/** A fresh temporary folder that lasts as long as the process. */
public final class Scratch {
    public final Path dir = Files.createTempDirectory("millstream-peer-");

    public Scratch() throws IOException {}

    /** When the process ends, closes the folder's user and then removes the folder. */
    public void removeAtExit(AutoCloseable user) {
        Runtime.getRuntime().addShutdownHook(new Thread(() -> {
            try {
                user.close();
                try (var paths = Files.walk(dir)) {
                    paths.sorted(Comparator.reverseOrder()).map(Path::toFile).forEach(File::delete);
                }
            } catch (Exception e) {
                System.err.println("peer: could not remove " + dir + ": " + e);
            }
        }));
    }
}
